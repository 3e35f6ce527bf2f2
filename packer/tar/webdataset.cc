#include "packer/tar/webdataset.h"

#include <algorithm>
#include <vector>

#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr uint64_t kMaxNames = 10'000'000;

// One pair of braces, which holds a list or a range.
struct Braces {
  std::string_view before, after;
  std::vector<std::string_view> list;  // Empty for a range.
  uint64_t first = 0, last = 0;
  int width = 0;

  // A range that is too long is cut just past the limit.
  uint64_t size() const {
    return list.empty() ? std::min(std::max(first, last) - std::min(first, last), kMaxNames) + 1
                        : list.size();
  }
  std::string Choice(uint64_t i) const {
    return list.empty() ? absl::StrFormat("%0*d", width, first < last ? first + i : first - i)
                        : std::string(list[i]);
  }
};

// Reads "000..127" into `braces`. False if the text is no range.
bool ParseRange(std::string_view text, Braces& braces) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return false;
  const std::string_view from = text.substr(0, dots), to = text.substr(dots + 2);
  const std::optional<uint64_t> first = ParseInteger<uint64_t>(from), last = ParseInteger<uint64_t>(to);
  if (!first || !last) return false;
  const auto padded = [](std::string_view number) { return number.size() > 1 && number[0] == '0'; };
  braces.width = padded(from) || padded(to) ? std::max(from.size(), to.size()) : 0;
  braces.first = *first;
  braces.last = *last;
  braces.list.clear();
  return true;
}

// The first braces that are not plain text.
std::optional<Braces> FindBraces(std::string_view text) {
  for (size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{', open + 1)) {
    Braces braces{.before = text.substr(0, open)};
    for (size_t at = open + 1, start = at, depth = 1; at < text.size() && depth > 0; ++at) {
      depth += (text[at] == '{') - (text[at] == '}');
      if (depth > 1 || (depth == 1 && text[at] != ',')) continue;
      braces.list.push_back(text.substr(start, at - start));
      start = at + 1;
      braces.after = text.substr(start);
      if (depth == 0 && (braces.list.size() > 1 || ParseRange(braces.list[0], braces))) return braces;
    }
  }
  return std::nullopt;
}

// Counts to just past the limit.
uint64_t CountNames(std::string_view pattern) {
  uint64_t names = 1;
  while (const std::optional<Braces> braces = FindBraces(pattern)) {
    pattern = braces->after;
    uint64_t choices = braces->list.empty() ? braces->size() : 0;
    for (const std::string_view choice : braces->list) choices += CountNames(choice);
    names = std::min(names * std::min(choices, kMaxNames + 1), kMaxNames + 1);
  }
  return names;
}

absl::Status Expand(const std::string& pattern, const std::function<absl::Status(const std::string&)>& take) {
  const std::optional<Braces> braces = FindBraces(pattern);
  if (!braces) return take(pattern);
  for (uint64_t i = 0; i < braces->size(); ++i)
    RETURN_IF_ERROR(
        Expand(absl::StrFormat("%s%s%s", braces->before, braces->Choice(i), braces->after), take));
  return absl::OkStatus();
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

bool IsUrlOrPipe(std::string_view shard) {
  return shard.find("://") != std::string_view::npos || shard.starts_with("pipe:");
}

absl::Status ExpandBraces(std::string_view pattern,
                          const std::function<absl::Status(const std::string&)>& take) {
  std::vector<std::string> pieces;
  uint64_t names = 0;
  for (size_t start = 0; start <= pattern.size();) {
    const size_t end = std::min(pattern.find("::", start), pattern.size());
    names += CountNames(pieces.emplace_back(pattern.substr(start, end - start)));
    start = end + 2;
  }
  if (names > kMaxNames) {
    return InvalidArgument("%s stands for more than %s names; check its ranges", Printable(pattern),
                           FormatCount(kMaxNames));
  }
  for (const std::string& piece : pieces) RETURN_IF_ERROR(Expand(piece, take));
  return absl::OkStatus();
}

}  // namespace shardpack
