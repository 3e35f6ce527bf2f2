#pragma once

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// Sorts every root's files into splits and samples, by the user's patterns or by those that it proposes,
// and marks what became of each. Splits and classes of one name in several roots are joined.
absl::StatusOr<Draft> LayOut(const InputOptions& options, const std::vector<std::string>& known_classes,
                             Inventory& inventory, const InputContext& context);

}  // namespace shardpack
