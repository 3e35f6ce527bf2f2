#include "common/base/text.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace shardpack {
namespace {

constexpr char32_t kStrayBase = 0xDC00;

bool IsStray(char32_t point) { return point >= kStrayBase && point <= kStrayBase + 0xFF; }

// Takes one code point off the front of `text`, or one stray byte.
char32_t TakeCodePoint(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = lead < 0x80   ? 1
                        : lead < 0xC2 ? 0
                        : lead < 0xE0 ? 2
                        : lead < 0xF0 ? 3
                        : lead < 0xF5 ? 4
                                      : 0;
  constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  char32_t point = length == 1 ? lead : lead & (0x7F >> length);
  bool valid = length != 0 && length <= text.size();
  for (size_t i = 1; valid && i < length; ++i) {
    valid = (text[i] & 0xC0) == 0x80;
    point = point << 6 | (text[i] & 0x3F);
  }
  valid = valid && point >= kSmallest[length] && point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF);
  text.remove_prefix(valid ? length : 1);
  return valid ? point : kStrayBase + lead;
}

bool IsControl(char32_t point) {
  const bool breaks_or_reorders =
      (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
  return point < 0x20 || (point >= 0x7F && point < 0xA0) || breaks_or_reorders;
}

std::string Escape(std::string_view text, bool controls) {
  std::string out;
  while (!text.empty()) {
    const char* start = text.data();
    const char32_t point = TakeCodePoint(text);
    const std::string_view bytes(start, text.data() - start);
    if (IsStray(point) || (controls && IsControl(point))) {
      for (const unsigned char byte : bytes) absl::StrAppendFormat(&out, "\\x%02x", byte);
    } else {
      out.append(bytes);
    }
  }
  return out;
}

}  // namespace

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    if (IsStray(TakeCodePoint(text))) return false;
  }
  return true;
}

std::string ToUtf8(std::string_view text) { return Escape(text, false); }

std::string Printable(std::string_view text) { return Escape(text, true); }

std::string JsonString(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const char* start = text.data();
    const char32_t point = TakeCodePoint(text);
    // A stray byte becomes the lone surrogate that Python's os.fsencode turns back into it.
    if (IsStray(point) || IsControl(point)) {
      absl::StrAppendFormat(&out, "\\u%04x", static_cast<uint32_t>(point));
      continue;
    }
    if (point == '"' || point == '\\') out.push_back('\\');
    out.append(start, text.data());
  }
  return out + '"';
}

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) || std::string_view("/._-+:,@").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return "'" + absl::StrReplaceAll(std::string(text), {{"'", "'\\''"}}) + "'";
}

bool CodePointLess(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    const char32_t x = TakeCodePoint(a), y = TakeCodePoint(b);
    if (x != y) return x < y;
  }
  return !b.empty();
}

std::string AsciiLower(std::string_view text) {
  std::string lower(text);
  absl::AsciiStrToLower(&lower);
  return lower;
}

std::string_view Trim(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty() && !name.empty() && path.back() != '/') path.push_back('/');
  return path.append(name);
}

std::optional<std::string> GetEnv(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto value = GetEnv(name)) return *value;
  }
  return "";
}

}  // namespace shardpack
