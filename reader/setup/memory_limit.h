#pragma once

#include <cstdint>
#include <optional>

#include "common/base/status.h"

namespace shardpack {

// What a rank's reader may take of the memory that `local_ranks` ranks share.
uint64_t DefaultMemoryLimit(uint64_t usable, int local_ranks);

// Options::memory_limit, with its default filled in. `world_size` is unset if only a launcher can tell it.
absl::StatusOr<uint64_t> ResolveMemoryLimit(uint64_t option, std::optional<int> world_size,
                                            std::optional<int> local_ranks = {});

}  // namespace shardpack
