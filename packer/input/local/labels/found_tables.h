// The tables that lie among a download's images: img2dataset's beside each shard, and the metadata files of a
// Hugging Face image folder.
#pragma once

#include <optional>

#include "packer/input/local/files/inventory.h"
#include "packer/input/local/labels/label_table.h"
#include "packer/input/table/table.h"

namespace shardpack {

// The table that img2dataset wrote for a tar, with those of its columns that are `wanted`, or all if none is.
// A table that cannot be read gets only a warning, since the images are usable without it.
std::optional<KeyedTable> ReadTableBesideTar(const std::string& tar, const std::vector<std::string>& wanted,
                                             const TextReading& reading);

// All such tables as one, which has no rows if there is none. A column "label" gives labels if `may_label`.
absl::StatusOr<LabelTable> ReadFoundTables(Inventory& inventory, const InputOptions& options, bool may_label,
                                           const InputContext& context);

}  // namespace shardpack
