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

// All values come from one launcher, the innermost, since nested launchers leave stale ones behind.
absl::StatusOr<Placement> DetectPlacement(const Environment& environment);

// The GPU of a rank that named none, out of `visible`.
absl::StatusOr<int> DefaultDevice(const Placement& placement, int visible);

}  // namespace shardpack
