#pragma once

#include <map>

#include "packer/input/local/boxes/box_faults.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

struct YoloTree {
  std::map<int32_t, std::string> categories;  // Those that are used, perhaps without a name, or else named.
  std::string names_file;                     // Empty if none was found.
  bool is_declared = false;                   // By a YAML file, rather than by a plain list.
};

// If the samples' txt files are YOLO's labels, this gives every sample its boxes. Mismatch if the files
// that name the classes cannot be used.
absl::StatusOr<std::optional<YoloTree>> AddYoloBoxes(Draft& draft, Inventory& inventory, BoxFaults& faults,
                                                     const InputContext& context);

}  // namespace shardpack
