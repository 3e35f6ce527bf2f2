// Reads text files in the encodings and line endings that editors and spreadsheets save.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

// Reads a file, converts UTF-16 to UTF-8, drops a byte order mark and ends lines in \n. Other bytes are kept.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);
// The same, for the bytes of the file `name`.
absl::StatusOr<std::string> DecodeText(std::string bytes, const std::string& name);

// The text as it is if it is UTF-8, and otherwise read as Windows-1252, as Excel saves it in the West.
std::string FromLegacyText(std::string_view text);

struct TextLine {
  size_t number = 0;  // From 1.
  std::string text;
};

// One value from each line that is not blank, without the spaces and quotes around it.
absl::StatusOr<std::vector<TextLine>> ReadListFile(const std::string& path);
std::vector<TextLine> SplitList(std::string_view text);

}  // namespace shardpack
