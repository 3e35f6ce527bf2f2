// Reads C++ settings from the attributes of Python objects. A value that does not fit is named in the error.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

#include "common/base/text.h"
#include "python/native/errors.h"
#include "python/native/text.h"

namespace shardpack::python {

// Describes the Python values that convert to a T, for error messages.
template <typename T>
std::string Fitting() {
  if constexpr (std::is_same_v<T, bool>) {
    return "True or False";
  } else if constexpr (std::is_integral_v<T>) {
    return absl::StrFormat("a whole number %sbelow 2**%d", std::is_signed_v<T> ? "" : "of 0 or more, ",
                           std::numeric_limits<T>::digits);
  } else if constexpr (std::is_floating_point_v<T>) {
    return "a number";
  } else if constexpr (std::is_same_v<T, std::string>) {
    return "a string";
  } else if constexpr (requires(T optional) { optional.has_value(); }) {
    return Fitting<typename T::value_type>() + ", or None";
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return absl::StrFormat("%d values, each %s", std::tuple_size_v<T>, Fitting<typename T::value_type>());
  } else {
    return "a list, each item " + Fitting<typename T::value_type>();
  }
}

class Attributes {
 public:
  explicit Attributes(nanobind::object object) : object_(std::move(object)) {}

  nanobind::object operator[](const char* name) const { return object_.attr(name); }
  std::string type() const { return FromText(object_.type().attr("__name__")); }

  template <typename T>
  T Get(const char* name) const {
    T value{};
    if (!nanobind::try_cast((*this)[name], value)) Refuse(name, "give " + Fitting<T>());
    return value;
  }

  template <typename T>
  void Read(const char* name, T& value) const {
    value = Get<T>(name);
  }

  template <typename T>
  T Choose(const char* name, std::initializer_list<std::pair<const char*, T>> choices) const {
    const nanobind::object value = (*this)[name];
    std::string words;
    for (const auto& [word, choice] : choices) {
      if (nanobind::isinstance<nanobind::str>(value) && FromText(value) == word) return choice;
      words += absl::StrFormat("%s'%s'", words.empty() ? "" : ", ", word);
    }
    Refuse(name, "choose among " + words);
  }

  std::optional<std::vector<std::string>> OptionalTexts(const char* name) const {
    const nanobind::object value = (*this)[name];
    if (value.is_none()) return std::nullopt;
    return FromTexts(value);
  }

 private:
  [[noreturn]] void Refuse(const char* name, const std::string& reason) const {
    const std::string shown = FromText(nanobind::repr((*this)[name])).substr(0, 100);
    // Do not name a private class. Users know its members as arguments.
    const std::string owner = type() == "Options" || type() == "NativeOutput" ? "" : type() + ".";
    throw shardread::Error(shardread::ErrorCode::kInvalidArgument,
                           absl::StrFormat("%s%s cannot be %s; %s", owner, name, Printable(shown), reason));
  }

  nanobind::object object_;
};

}  // namespace shardpack::python
