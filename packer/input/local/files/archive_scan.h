// Reads the roots that are archives, and gets their members into the order of the shuffle.
#pragma once

#include <memory>

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/files/spill.h"

namespace shardpack {

// Lists the members of every archive and copies them to a Spill, in one pass. Null if there is no archive,
// and in a dry run.
absl::StatusOr<std::unique_ptr<Spill>> ScanArchives(Inventory& inventory, const InputOptions& options,
                                                    const InputContext& context);

// A file that will be read, with the order of its sample.
struct WantedFile {
  uint64_t order = 0;
  uint32_t file = 0;
  int group = 0;
};

// The scan had to guess each file's place in the shuffle, because samples are known only after the layout. If
// it guessed poorly, this sorts the spill again. If it left out wanted files, this reads them again.
absl::Status SettleSpill(std::vector<WantedFile> wanted, Inventory& inventory, Layout layout,
                         std::unique_ptr<Spill>& spill, const InputContext& context);

}  // namespace shardpack
