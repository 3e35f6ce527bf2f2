#pragma once

#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/base/text_file.h"

namespace shardpack {

enum class Listed { kPaths, kIds };

struct NameList {
  std::string heading;  // Empty if there is none.
  std::vector<TextLine> names;
};

// The names of samples in a file: one on each line, or in a table's column with a heading such as "path" or
// "id".
absl::StatusOr<NameList> ReadNameList(const std::string& path, Listed listed, const TextReading& reading);

}  // namespace shardpack
