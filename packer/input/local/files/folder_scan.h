#pragma once

#include "common/base/log.h"
#include "common/base/stop.h"
#include "packer/input/local/files/inventory.h"

namespace shardpack {

// Adds the files below a root that is a folder, in no certain order, without asking about each one.
// Links are followed, except back to a folder that they lie in.
absl::Status ScanFolder(uint32_t root, Inventory& inventory, const Log& log, const std::stop_token& stop);

}  // namespace shardpack
