// Finds a process's place in its job from what its launcher left in the environment.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/base/status.h"

namespace shardpack {

struct Placement {
  int rank = 0, world_size = 1;
  std::optional<int> local_rank, local_size;  // On this machine.
  std::string launcher;                       // Empty if there is none.
  std::string warning;
};

using Environment = std::function<std::optional<std::string>(const char*)>;

// Takes the rank and size from the innermost launcher, since outer launchers leave stale variables behind.
absl::StatusOr<Placement> DetectPlacement(const Environment& environment);

// Chooses one of the `visible` GPUs for a rank whose options name none.
absl::StatusOr<int> DefaultDevice(const Placement& placement, int visible);

}  // namespace shardpack
