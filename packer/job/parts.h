// Packing in parts, which may run on many machines at once.
#pragma once

#include <string>

#include "packer/job/pack.h"

namespace shardpack {

std::string PartStage(Part part);

// The first and the last order hash of a part.
std::pair<uint64_t, uint64_t> OrderRange(Part part);

// Publishes the parts in `output`, if all are there and belong together.
absl::StatusOr<PackSummary> Merge(const std::string& output, const Log& log);

}  // namespace shardpack
