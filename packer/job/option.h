// An option that is set from text, and the ways to parse that text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "common/base/text_file.h"
#include "common/base/units.h"

namespace shardpack {

struct Option {
  std::string name;
  std::string value;  // Stands for the value in --help, like "N". A switch has none.
  std::string help;
  std::function<absl::Status(const std::string&)> take;  // Called with each value. A switch ignores its text.
  bool repeatable = false;
};

// Each function below makes an Option::take that stores the value in `out`, which must outlive it.

template <typename Out>
auto Text(Out& out) {
  return [&out](const std::string& text) {
    out = text;
    return absl::OkStatus();
  };
}

inline auto Texts(std::vector<std::string>& out) {
  return [&out](const std::string& text) {
    out.push_back(text);
    return absl::OkStatus();
  };
}

// Names between commas, which add to those given before.
inline auto Names(std::vector<std::string>& out) {
  return [&out](const std::string& list) {
    for (const std::string& name : std::vector<std::string>(absl::StrSplit(list, ','))) {
      if (std::ranges::count(out, Trim(name)) == 0) out.emplace_back(Trim(name));
    }
    return absl::OkStatus();
  };
}

template <typename Out, typename Value = bool>
auto Switch(Out& out, Value value = true) {
  return [&out, value](const std::string&) {
    out = value;
    return absl::OkStatus();
  };
}

template <typename Out, typename T>
auto Integer(Out& out, T least, T most) {
  return [&out, least, most](const std::string& text) {
    const std::optional<T> number = ParseInteger<T>(Trim(text));
    if (!number || *number < least || *number > most) {
      return InvalidArgument("'%s' is not a whole number from %d to %d", Printable(text), least, most);
    }
    out = *number;
    return absl::OkStatus();
  };
}

template <typename Out>
auto Count(Out& out, int least = 0) {
  return Integer(out, least, INT32_MAX);
}

template <typename Out>
auto Seed(Out& out) {
  return Integer(out, uint64_t{0}, UINT64_MAX);
}

template <typename Out, typename Parse>
auto Parsed(Out& out, Parse parse) {
  return [&out, parse](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(out, parse(text));
    return absl::OkStatus();
  };
}

inline Option EncodingOption(std::string name, std::string& out) {
  return {std::move(name), "NAME", "Of tables, lists and the names in zips, like cp932 (default: UTF-8)",
          Parsed(out, ParseEncoding)};
}

template <typename T, typename Out>
auto Choice(Out& out, std::vector<std::pair<std::string, T>> choices) {
  return [&out, choices = std::move(choices)](const std::string& text) {
    std::string names;
    for (const auto& [name, value] : choices) {
      if (name == AsciiLower(text)) {
        out = value;
        return absl::OkStatus();
      }
      names += (names.empty() ? "" : ", ") + name;
    }
    return InvalidArgument("'%s' is not one of %s", Printable(text), names);
  };
}

}  // namespace shardpack
