// What the names of files and folders say. Paths are separated by '/'.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "common/base/text.h"

namespace shardpack {

// The system's limit on a path. It also bounds how deep folders go.
inline constexpr size_t kLongestPath = 4096;

inline std::string_view BaseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }
std::string_view ParentOf(std::string_view path);
inline std::string WithoutEndSlashes(std::string_view path) {
  return std::string(path.substr(0, path.find_last_not_of('/') + 1));
}
inline std::string_view TopOf(std::string_view path) { return path.substr(0, path.find('/')); }
// The path without its last extension, and that extension in lower case without its dot.
std::string_view StemOf(std::string_view path);
std::string ExtensionOf(std::string_view path);

bool IsDigits(std::string_view text);

// Whether a name says that the file is an image. What it really is comes from its content.
bool HasImageExtension(std::string_view name);
inline bool IsHiddenName(std::string_view name) { return name.starts_with('.') || name == "__MACOSX"; }
// Like n01440764.
bool IsWordNetId(std::string_view text);

// The position of a name, in any case, among train, val, valid, validation and test. Others give kNoSplit.
inline constexpr int kNoSplit = 5;
int SplitOrder(std::string_view name);
// The split that a name such as "train2017", "seg_test" or "Training" suggests. Empty if none or several.
std::string SplitHint(std::string_view name);

// "frame2" comes before "frame10".
bool NaturalLess(std::string_view a, std::string_view b);

// A field's name from a file's: lower case, with each unusual byte as _xx.
std::string AsFieldName(std::string_view text);

// Counts names, and keeps the first few in sorted order as examples for a message.
class Examples {
 public:
  void Add(std::string_view name);
  uint64_t count() const { return count_; }
  std::string List() const;  // "a, b, c and 5 more"

 private:
  uint64_t count_ = 0;
  std::multiset<std::string, std::less<>> first_;
};

}  // namespace shardpack
