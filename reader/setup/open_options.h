#pragma once

#include "common/dataset/stored_dataset.h"
#include "shardread/dataset.h"

namespace shardpack {

// Fills in what the options leave unset from the environment.
absl::StatusOr<DatasetOptions> ResolveOpenOptions(const shardread::OpenOptions& options);

}  // namespace shardpack
