#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "packer/input/input_options.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/files/spill.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// A source once it is listed, laid out and labelled: what its splits share. Safe on many threads.
struct Contents {
  Inventory inventory;
  std::unique_ptr<Spill> spill;
  Draft draft;
  std::vector<std::string> classes;
  std::string metadata_field;
  Check check = Check::kFull;

  struct FileFacts {
    uint64_t bytes = 0, stamp = 0;
  };
  // It may cost a round trip.
  absl::StatusOr<FileFacts> Examine(const File& file) const;

  // Reads a file of the sample with this order into the memory that `room` gives for its size, if any.
  // Unsupported, with the cause alone, if it is too large or no regular file.
  absl::StatusOr<FileFacts> Read(const File& file, uint64_t order,
                                 const std::function<char*(uint64_t)>& room) const;
};

// A sample's stamp is its files' stamps, folded in order from 0.
uint64_t FoldStamp(uint64_t so_far, uint64_t stamp);

}  // namespace shardpack
