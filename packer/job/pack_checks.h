// Catches the slips that would otherwise show only after a long pack.
#pragma once

#include <span>
#include <string>

#include "packer/job/pack.h"
#include "packer/job/split_packer.h"

namespace shardpack {

// Fails if the options conflict, or if the pack would write to its source. Warns of unlikely ones.
absl::Status CheckUsage(const PackOptions& options);

// For an output that holds no dataset. If it holds images, the user may have meant it as a source.
absl::Status CheckOutputIsNoSource(const PackOptions& options);

// Fails if what the packers have left clearly does not fit the disk of `folder`, and warns if it may not.
absl::Status CheckSpace(const std::string& folder, std::span<const SplitPacker> packers, uint64_t first_order,
                        const PackOptions& options);

}  // namespace shardpack
