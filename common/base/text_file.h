// Reads text files in the encodings and line endings that editors and spreadsheets save.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"

namespace shardpack {

struct TextReading {
  std::string encoding;  // A name that iconv knows. Empty for UTF-8, or UTF-16 if the file starts like that.
  Log log;               // If set, it is told of a file that is not UTF-8, and so needs FromLegacyText.
  std::string option = "--encoding";  // As the user would type it.
};

// Reads a file, converts it to UTF-8, drops a byte order mark and ends lines in \n. Without an encoding,
// bytes that are not UTF-8 are kept.
absl::StatusOr<std::string> ReadTextFile(const std::string& path, const TextReading& reading = {});
// The same, for the bytes of the file `name`.
absl::StatusOr<std::string> DecodeText(std::string bytes, const std::string& name,
                                       const TextReading& reading = {});

// Nothing if the bytes are not in that encoding.
std::optional<std::string> ConvertToUtf8(std::string bytes, const std::string& encoding);
// Returns the name by which iconv knows the encoding, which may be given as Python spells it.
absl::StatusOr<std::string> ParseEncoding(std::string_view name);

// The text as it is if it is UTF-8, and otherwise read as Windows-1252, as Excel saves it in the West.
std::string FromLegacyText(std::string_view text);

struct TextLine {
  size_t number = 0;  // From 1.
  std::string text;
};

// One value from each line that is not blank, without the spaces and quotes around it.
std::vector<TextLine> SplitList(std::string_view text);

}  // namespace shardpack
