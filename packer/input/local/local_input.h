// Opens folders, archives and Parquet files: lists their files, groups those into samples, and labels the
// samples.
#pragma once

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"

namespace shardpack {

// There are no `roots` for a dataset on the Hub.
absl::StatusOr<Input> OpenLocalInput(std::vector<Root> roots, const InputOptions& options,
                                     const InputContext& context);

}  // namespace shardpack
