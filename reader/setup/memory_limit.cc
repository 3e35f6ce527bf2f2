#include "reader/setup/memory_limit.h"

#include <algorithm>

#include "common/base/cgroup.h"
#include "common/base/launcher.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {

uint64_t DefaultMemoryLimit(uint64_t usable, int local_ranks) {
  // ImageNet needs this to be read at full speed, so it is worth a larger part of a small share.
  constexpr uint64_t kComfortable = 1'500'000'000;
  const uint64_t share = usable / std::max(1, local_ranks);
  return std::clamp(kComfortable, share / 4, share / 2);
}

absl::StatusOr<uint64_t> ResolveMemoryLimit(uint64_t option, std::optional<int> world_size,
                                            std::optional<int> local_ranks) {
  if (const auto text = GetEnv("SHARDPACK_MEMORY_LIMIT"); text && option == 0) {
    const absl::StatusOr<uint64_t> parsed = ParseSize(*text);
    RETURN_IF_ERROR(Annotate(parsed.status(), "SHARDPACK_MEMORY_LIMIT: "));
    option = *parsed;
  }
  if (option == 0) {
    // Not every launcher says how many ranks share the machine, and few machines have more than this.
    constexpr int kUsualLocalRanks = 8;
    const Placement launched = DetectPlacement(GetEnv).value_or(Placement());
    const int guess = std::min(world_size.value_or(launched.world_size), kUsualLocalRanks);
    return DefaultMemoryLimit(ReadUsableMemory(""),
                              local_ranks.value_or(launched.local_size.value_or(guess)));
  }
  if (option < kMiB) {
    return InvalidArgument("the memory limit is %d bytes, which is too little; give a size such as 2GB",
                           option);
  }
  return option;
}

}  // namespace shardpack
