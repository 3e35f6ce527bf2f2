#pragma once

#include "packer/job/pack.h"

namespace shardpack {

// Lists and labels the input as Pack would, and writes nothing. The notes describe what was understood.
absl::StatusOr<PackSummary> DescribePack(const PackOptions& options);

}  // namespace shardpack
