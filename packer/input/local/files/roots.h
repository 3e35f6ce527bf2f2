// Turns the names that the user gave into roots: the folders and archives that are read.
#pragma once

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"

namespace shardpack {

inline constexpr std::string_view kKaggleImages = "ILSVRC/Data/CLS-LOC";
inline constexpr std::string_view kKaggleLabels = "LOC_val_solution.csv";

// Expands brace patterns, and fails if a name cannot be opened. Lists nothing.
absl::StatusOr<std::vector<Root>> NameRoots(const std::vector<std::string>& names);

// Lists the roots that are folders. If one holds archives but no images, those archives become roots.
absl::StatusOr<Inventory> ListRoots(std::vector<Root> roots, const InputOptions& options,
                                    const InputContext& context);

}  // namespace shardpack
