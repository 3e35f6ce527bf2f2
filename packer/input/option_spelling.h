#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

namespace shardpack {

// Writes an option into a message as the caller would type it, so that the advice can be followed as it is.
//
//                                 The command        Python
//   spell("path_column")          --path-column      path_column
//   spell("layout", "flat")       --layout flat      layout="flat"
//   spell("pairs", "no")          --pairs no         pairs=False
//   spell("scratch", "DIR")       --scratch DIR      scratch=DIR
//   spell.Switch("overwrite")     --overwrite        overwrite=True
struct OptionSpelling {
  bool keywords = false;  // Python's spelling rather than the command's.

  std::string operator()(std::string_view name, const std::string& value = "") const {
    std::string text(name);
    if (!keywords) {
      std::replace(text.begin(), text.end(), '_', '-');
      return "--" + text + (value.empty() ? "" : " " + value);
    }
    if (value.empty()) return text;
    if (value == "yes" || value == "no") return text + (value == "yes" ? "=True" : "=False");
    const auto is_all = [&](const char* these) { return value.find_first_not_of(these) == value.npos; };
    const bool needs_quotes = !is_all("0123456789") && !is_all("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return text + "=" + (needs_quotes ? '"' + value + '"' : value);
  }
  std::string Switch(std::string_view name) const { return (*this)(name, keywords ? "yes" : ""); }
  // Switch as a plain function, for the output folder's messages.
  auto Switches() const { return std::bind_front(&OptionSpelling::Switch, *this); }
};

}  // namespace shardpack
