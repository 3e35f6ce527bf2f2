// How many processor cores this process may use.
#pragma once

#include <optional>
#include <string>

namespace shardpack {

struct CoreLimits {
  int allowed = 1;              // Cores in this process's affinity mask.
  int machine = 1;              // Cores that the job may use: the outermost mask that we can see.
  std::optional<double> quota;  // The tightest cgroup quota, in cores.
};

CoreLimits ReadCoreLimits();

// The tightest quota on this process's cgroup and its ancestors. `root` prefixes /proc and /sys.
std::optional<double> ReadCgroupQuota(const std::string& root);

// One of `local_ranks` processes' share of the cores. Ranks that are pinned apart divide nothing.
int CoreShare(const CoreLimits& limits, int local_ranks);

inline int UsableCores() { return CoreShare(ReadCoreLimits(), 1); }

}  // namespace shardpack
