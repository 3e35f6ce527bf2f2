#pragma once

#include "packer/input/local/files/inventory.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// Adds the samples of a WebDataset tar: its members by key, also where those of a key are not adjacent.
void AddShardSamples(const Root& root, Inventory& inventory, Split& split, Draft& draft);

}  // namespace shardpack
