#pragma once

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// Sorts every root's files into splits and samples, and marks what became of each. Splits and classes of
// one name in several roots are joined.
absl::StatusOr<Draft> LayOut(const InputOptions& options, Inventory& inventory, const InputContext& context);

}  // namespace shardpack
