#pragma once

#include "common/base/log.h"
#include "common/base/stop.h"
#include "packer/input/local/files/inventory.h"

namespace shardpack {

// Adds the files below a root that is a folder, in no particular order and without a stat of each. Links are
// followed, unless they lead back to a folder that contains them.
absl::Status ScanFolder(uint32_t root, Inventory& inventory, const Log& log, const std::stop_token& stop);

}  // namespace shardpack
