// Reads C++ settings from the attributes of Python objects. A value that does not fit is named in the error.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <initializer_list>
#include <utility>

#include "common/base/text.h"
#include "python/native/errors.h"
#include "python/native/text.h"

namespace shardpack::python {

class Attributes {
 public:
  explicit Attributes(nanobind::object object) : object_(std::move(object)) {}

  nanobind::object operator[](const char* name) const { return object_.attr(name); }
  std::string type() const { return FromText(object_.type().attr("__name__")); }

  template <typename T>
  T Get(const char* name) const {
    T value{};
    if (!nanobind::try_cast((*this)[name], value)) Refuse(name, "its type or size does not fit");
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
    throw shardread::Error(shardread::ErrorCode::kInvalidArgument,
                           absl::StrFormat("%s.%s cannot be %s; %s", type(), name, Printable(shown), reason));
  }

  nanobind::object object_;
};

}  // namespace shardpack::python
