// Checks whether an input's samples make sense, whichever layout and options they came from.
#pragma once

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// Warns of what is probably not meant, and refuses what surely is not. The labels are positions in `classes`.
absl::Status ReviewSamples(const Draft& draft, const std::vector<std::string>& classes,
                           const Inventory& inventory, const InputOptions& options,
                           const InputContext& context);

}  // namespace shardpack
