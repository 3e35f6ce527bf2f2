#include "common/base/text_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr uint64_t kMaxTextBytes = 16 * kGiB;

// Detects UTF-16 by its byte order mark, or by the zero byte of an ASCII first character. Null otherwise.
const char* Utf16Kind(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != '\0' && bytes[1] == '\0')) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == '\0' && bytes[1] != '\0')) return "UTF-16BE";
  return nullptr;
}

absl::Status NotText(const std::string& name) {
  return InvalidArgument("%s is not a text file; save it as plain text", Printable(name));
}

// Spots a binary file, such as an archive, before all of it is read. Pipes are skipped: they open only once.
bool StartsAsBinary(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0 || S_ISFIFO(facts.st_mode)) return false;
  char buffer[16384];
  const int64_t got = Descriptor::Open(path, O_RDONLY).ReadAt(0, buffer, sizeof(buffer));
  const std::string_view start(buffer, std::max<int64_t>(got, 0));
  // Text has no NUL character. In UTF-16, any three zero bytes in a row contain one.
  return start.find(std::string(Utf16Kind(start) != nullptr ? 3 : 1, '\0')) != std::string_view::npos;
}

}  // namespace

std::optional<std::string> ConvertToUtf8(std::string bytes, const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char *in = bytes.data(), *out = text.data();
  size_t in_left = bytes.size(), out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv(converter, nullptr, nullptr, &out, &out_left);
  iconv_close(converter);
  if (in_left != 0) return std::nullopt;
  text.resize(text.size() - out_left);
  return text;
}

absl::StatusOr<std::string> ParseEncoding(std::string_view name) {
  const std::string dashed = absl::StrReplaceAll(AsciiLower(name), {{"_", "-"}, {"-sig", ""}, {"_sig", ""}});
  for (const std::string& spelling : {dashed, absl::StrReplaceAll(dashed, {{"-", ""}})}) {
    if (!spelling.empty() && ConvertToUtf8("", spelling)) return spelling;
  }
  return InvalidArgument("'%s' is no known encoding; give one that 'iconv -l' lists, like cp932 or gbk",
                         Printable(name));
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path, const TextReading& reading) {
  if (StartsAsBinary(path)) return NotText(path);
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(path, kMaxTextBytes));
  return DecodeText(std::move(bytes), path, reading);
}

absl::StatusOr<std::string> DecodeText(std::string bytes, const std::string& name,
                                       const TextReading& reading) {
  std::string text = std::move(bytes), encoding = text.starts_with("\xEF\xBB\xBF") ? "" : reading.encoding;
  if (const char* kind = Utf16Kind(text); kind != nullptr) encoding = kind;
  if (!encoding.empty()) {
    std::optional<std::string> converted = ConvertToUtf8(std::move(text), encoding);
    if (!converted)
      return InvalidArgument("%s is not valid %s text; name its real encoding, or save it as UTF-8",
                             Printable(name), encoding);
    text = *std::move(converted);
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.ends_with('\x1A')) text.pop_back();  // DOS's end-of-file mark.
  if (text.find('\0') != std::string::npos) return NotText(name);
  if (reading.log && !IsUtf8(text)) {
    reading.log(absl::StrFormat(
        "warning: %s is not UTF-8, so it is read as Windows-1252; if it has another encoding, such as cp932 "
        "or gbk, name that with %s",
        Printable(name), reading.option));
  }
  // Convert line endings in place, since a label file can take a large part of the memory limit.
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return text;
}

std::string FromLegacyText(std::string_view text) {
  if (IsUtf8(text)) return std::string(text);
  return ConvertToUtf8(std::string(text), "WINDOWS-1252").value_or(ToUtf8(text));
}

std::vector<TextLine> SplitList(std::string_view text) {
  std::vector<TextLine> lines;
  size_t number = 0;
  for (const absl::string_view line : absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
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
