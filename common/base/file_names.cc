#include "common/base/file_names.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Takes the digits off the front of `text`, and gives them without leading zeros.
std::string_view TakeNumber(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

}  // namespace

std::string_view ParentOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view StemOf(std::string_view path) {
  const size_t last = path.find_last_of("./");
  return last != std::string_view::npos && path[last] == '.' ? path.substr(0, last) : path;
}

std::string ExtensionOf(std::string_view path) {
  return AsciiLower(path.substr(std::min(StemOf(path).size() + 1, path.size())));
}

bool IsDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kDigits) == std::string_view::npos;
}

bool HasImageExtension(std::string_view name) {
  // HEIC, JPEG XL and JPEG 2000 cannot be decoded. They are listed so that such files are reported, not
  // silently skipped.
  return IsOneOf(ExtensionOf(name), {"jpg", "jpeg", "jpe", "jfif", "png", "ppm", "pgm", "pbm", "pnm", "bmp",
                                     "tif", "tiff", "webp", "gif", "heic", "heif", "avif", "jxl", "jp2"});
}

bool IsWordNetId(std::string_view text) {
  return text.size() == 9 && text[0] == 'n' && IsDigits(text.substr(1));
}

int SplitOrder(std::string_view name) {
  static constexpr std::string_view kNames[kNoSplit] = {"train", "val", "valid", "validation", "test"};
  return std::find(std::begin(kNames), std::end(kNames), AsciiLower(name)) - kNames;
}

std::string SplitHint(std::string_view name) {
  std::set<std::string> hints;
  std::string word;
  for (const char letter : AsciiLower(name) + " ") {
    if (absl::ascii_isalpha(letter)) {
      word += letter;
      continue;
    }
    if (IsOneOf(word, {"train", "training"})) hints.insert("train");
    if (IsOneOf(word, {"val", "valid", "validation"})) hints.insert("val");
    if (IsOneOf(word, {"test", "testing"})) hints.insert("test");
    word.clear();
  }
  return hints.size() == 1 ? *hints.begin() : "";
}

bool NaturalLess(std::string_view a, std::string_view b) {
  std::string_view x = a, y = b;
  while (!x.empty() && !y.empty()) {
    if (absl::ascii_isdigit(x[0]) && absl::ascii_isdigit(y[0])) {
      const std::string_view m = TakeNumber(x), n = TakeNumber(y);
      if (m != n) return std::pair(m.size(), m) < std::pair(n.size(), n);
    } else if (x[0] != y[0]) {
      return x < y;
    } else {
      x.remove_prefix(1);
      y.remove_prefix(1);
    }
  }
  return x.empty() && y.empty() ? a < b : x.empty();
}

std::string AsFieldName(std::string_view text) {
  std::string field;
  for (const unsigned char byte : AsciiLower(text)) {
    if (absl::ascii_isalnum(byte) || byte == '.' || byte == '_' || byte == '-') {
      field += static_cast<char>(byte);
    } else {
      absl::StrAppendFormat(&field, "_%02x", byte);
    }
  }
  return field;
}

void Examples::Add(std::string_view name) {
  constexpr size_t kKept = 3;
  ++count_;
  if (first_.size() == kKept && name >= *first_.rbegin()) return;
  first_.emplace(name);
  if (first_.size() > kKept) first_.erase(std::prev(first_.end()));
}

std::string Examples::List() const {
  std::string list;
  for (const std::string& name : first_) list += (list.empty() ? "" : ", ") + Printable(name);
  return count_ > first_.size() ? list + " and " + FormatCount(count_ - first_.size()) + " more" : list;
}

}  // namespace shardpack
