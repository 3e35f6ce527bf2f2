// Lists a folder, keeping apart what is hidden.
#pragma once

#include <string>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

// Names in the order of their bytes. A link counts as what it points to, unless it is broken or has an
// image's name: then it is a file.
struct Listing {
  std::vector<std::string> folders, files, hidden;
};

absl::StatusOr<Listing> ListFolder(const std::string& path);

}  // namespace shardpack
