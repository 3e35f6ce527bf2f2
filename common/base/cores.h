// How many processor cores this process may use.
#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

namespace shardpack {

using CoreSet = std::bitset<8192>;

struct CoreLimits {
  CoreSet own;                    // This process's affinity mask.
  CoreSet launcher;               // Its parent's.
  std::vector<CoreSet> siblings;  // Those of the parent's other children.
  std::optional<double> quota;    // The tightest cgroup quota, in cores.
};

CoreLimits ReadCoreLimits();

// The tightest quota on this process's cgroup and its ancestors. `root` prefixes /proc and /sys.
std::optional<double> ReadCgroupQuota(const std::string& root);

// One of `local_ranks` processes' share of the cores. Ranks that are pinned apart divide nothing.
int CoreShare(const CoreLimits& limits, int local_ranks);

inline int UsableCores() { return CoreShare(ReadCoreLimits(), 1); }

}  // namespace shardpack
