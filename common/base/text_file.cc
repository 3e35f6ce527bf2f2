#include "common/base/text_file.h"

#include <iconv.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

// By its byte order mark, or by the zero half of a first character that is ASCII.
const char* Utf16Kind(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != '\0' && bytes[1] == '\0')) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == '\0' && bytes[1] != '\0')) return "UTF-16BE";
  return nullptr;
}

std::optional<std::string> FromUtf16(std::string bytes, const char* kind) {
  iconv_t converter = iconv_open("UTF-8", kind);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(bytes.size() * 3 / 2 + 1, '\0');
  char *in = bytes.data(), *out = text.data();
  size_t in_left = bytes.size(), out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadFile(path, 16 * kGiB));
  if (const char* kind = Utf16Kind(text)) {
    std::optional<std::string> converted = FromUtf16(std::move(text), kind);
    if (!converted)
      return InvalidArgument("%s is not valid %s text; save it as UTF-8", Printable(path), kind);
    text = *std::move(converted);
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.ends_with('\x1A')) text.pop_back();  // The end of a file, to DOS.
  if (text.find('\0') != std::string::npos)
    return InvalidArgument("%s is not a text file; save it as plain text", Printable(path));
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  return text;
}

absl::StatusOr<std::vector<TextLine>> ReadListFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  std::vector<TextLine> lines;
  size_t number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    std::string value(Trim({line.data(), line.size()}));
    if (value.size() >= 2 && value.front() == '"' && value.back() == '"') {
      value = absl::StrReplaceAll(value.substr(1, value.size() - 2), {{"\"\"", "\""}});
    }
    if (!value.empty()) lines.push_back({number, std::move(value)});
  }
  return lines;
}

}  // namespace shardpack
