#pragma once

#include "common/base/log.h"
#include "packer/source/files/inventory.h"
#include "packer/source/layout/draft.h"
#include "packer/source/source_options.h"

namespace shardpack {

// Sorts every root's files into splits and samples, and marks what became of each. Splits and classes of
// one name in several roots are joined.
absl::StatusOr<Draft> LayOut(const SourceOptions& options, Inventory& inventory, const Log& log);

}  // namespace shardpack
