// Reads samples from local folders and archives, once those are listed, laid out and labelled.
#pragma once

#include <memory>

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/files/spill.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// What the splits of a local input share.
struct Contents {
  Inventory inventory;
  std::unique_ptr<Spill> spill;  // Holds the members of archives. It is null if there is no archive.
  Draft draft;
};

// `catalog` is one of those in `contents`, and has been shuffled.
std::unique_ptr<InputSplit> NewFileSplit(std::shared_ptr<const Contents> contents, const Catalog& catalog);

}  // namespace shardpack
