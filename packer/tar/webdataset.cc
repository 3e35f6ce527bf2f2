#include "packer/tar/webdataset.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr size_t kMaxNames = 10'000'000;

// What "000..127" stands for; nothing if the text is no range. A range too long is cut just past the limit.
std::vector<std::string> ExpandRange(std::string_view text) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return {};
  const std::string_view from = text.substr(0, dots), to = text.substr(dots + 2);
  const std::optional<uint64_t> first = ParseInteger<uint64_t>(from), last = ParseInteger<uint64_t>(to);
  if (!first || !last) return {};
  const auto padded = [](std::string_view number) { return number.size() > 1 && number[0] == '0'; };
  const int width = padded(from) || padded(to) ? std::max(from.size(), to.size()) : 0;
  std::vector<std::string> numbers;
  for (uint64_t number = *first; numbers.size() <= kMaxNames; number += *first < *last ? 1 : -1) {
    numbers.push_back(absl::StrFormat("%0*d", width, number));
    if (number == *last) break;
  }
  return numbers;
}

// The choices of the braces that open `text`, and their length; no choices if they are plain text.
std::pair<std::vector<std::string>, size_t> Choices(std::string_view text) {
  std::vector<std::string> choices;
  size_t start = 1;
  for (size_t at = 1, depth = 1; at < text.size(); ++at) {
    depth += (text[at] == '{') - (text[at] == '}');
    if (depth > 1 || (depth == 1 && text[at] != ',')) continue;
    choices.emplace_back(text.substr(start, at - start));
    start = at + 1;
    if (depth == 0) return {choices.size() == 1 ? ExpandRange(choices[0]) : choices, start};
  }
  return {};
}

void Expand(std::string_view pattern, std::vector<std::string>& names) {
  for (size_t at = pattern.find('{'); at != std::string_view::npos; at = pattern.find('{', at + 1)) {
    const auto [choices, length] = Choices(pattern.substr(at));
    for (const std::string& choice : choices) {
      if (names.size() > kMaxNames) return;
      Expand(absl::StrFormat("%s%s%s", pattern.substr(0, at), choice, pattern.substr(at + length)), names);
    }
    if (!choices.empty()) return;
  }
  names.emplace_back(pattern);
}

}  // namespace

std::optional<MemberName> SplitMemberName(std::string_view name) {
  const std::string_view top = name.substr(0, name.find('/'));
  if (top.size() >= 4 && top.starts_with("__") && top.ends_with("__")) return std::nullopt;
  const size_t base = name.rfind('/') + 1, dot = name.find('.', base);
  if (dot == std::string_view::npos || dot == 0) return std::nullopt;
  // The key of "d/.x" is "d/", but a key must end in a name without dots, so "./.x" has none.
  if (dot == base) {
    const std::string_view folder = name.substr(0, base - 1);
    if (folder.find('.', folder.rfind('/') + 1) != std::string_view::npos) return std::nullopt;
  }
  return MemberName{name.substr(0, dot), AsciiLower(name.substr(dot + 1))};
}

absl::StatusOr<std::vector<std::string>> ExpandBraces(std::string_view pattern) {
  std::vector<std::string> names;
  for (size_t start = 0; start <= pattern.size();) {
    const size_t end = std::min(pattern.find("::", start), pattern.size());
    Expand(pattern.substr(start, end - start), names);
    start = end + 2;
  }
  if (names.size() > kMaxNames) {
    return InvalidArgument("%s stands for more than %s names; check its ranges", Printable(pattern),
                           FormatCount(kMaxNames));
  }
  return names;
}

}  // namespace shardpack
