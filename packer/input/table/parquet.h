#pragma once

#include <string>

#include "common/base/text_file.h"

namespace shardpack {

// Goes by the file's first bytes.
bool IsParquet(const std::string& path);

// A table's text, as ReadTextFile gives it. A Parquet file comes as JSON Lines, by way of Python and pyarrow.
absl::StatusOr<std::string> ReadTableText(const std::string& path, const TextReading& reading);

}  // namespace shardpack
