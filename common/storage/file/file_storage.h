#pragma once

#include "common/storage/storage.h"

namespace shardpack {

// A folder on a disk or a mount. Names may be absolute.
std::unique_ptr<Storage> NewFileStorage(const std::string& folder, const StorageOptions& options);

}  // namespace shardpack
