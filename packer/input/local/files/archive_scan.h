// Reads the roots that are archives, and gets their members into the order of the shuffle.
#pragma once

#include <memory>

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/files/spill.h"

namespace shardpack {

// Lists and spills every archive in one pass. Gives null if there is none.
absl::StatusOr<std::unique_ptr<Spill>> ScanArchives(Inventory& inventory, Layout layout,
                                                    const InputContext& context);

// A file that will be read, with the order of its sample.
struct WantedFile {
  uint64_t order = 0;
  uint32_t file = 0;
  int group = 0;
};

// A sample's order is known only after the layout, so the scan guessed it. If the guesses were poor, this
// sorts the buckets again; if they left out files that this part needs, it reads those archives again.
absl::Status SettleSpill(std::vector<WantedFile> wanted, Inventory& inventory, Layout layout,
                         std::unique_ptr<Spill>& spill, const std::stop_token& stop);

}  // namespace shardpack
