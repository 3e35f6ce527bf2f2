// Which tars are adopted, and what the manifest calls them.
#pragma once

#include <string>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

// Expands folders and brace patterns, in order. Fails if a tar comes twice.
absl::StatusOr<std::vector<std::string>> FindTars(const std::vector<std::string>& patterns);

// The tar's path relative to `folder`. A tar that is a link keeps the link's name.
absl::StatusOr<std::string> PathFrom(const std::string& folder, const std::string& path);

}  // namespace shardpack
