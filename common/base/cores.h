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
  CoreSet launcher;               // The parent process's mask.
  std::vector<CoreSet> siblings;  // The masks of the parent's other children.
  std::optional<double> quota;    // The tightest cgroup quota, in cores.
};

CoreLimits ReadCoreLimits();

// How many cores this process should use when `local_ranks` ranks run on the machine. The cores of its
// affinity mask are divided only among the ranks that overlap it.
int CoreShare(const CoreLimits& limits, int local_ranks);

// Whether this thread may run on only one core, or its hardware threads, of a machine that has more.
bool IsBoundToOneCore();

inline int UsableCores() { return CoreShare(ReadCoreLimits(), 1); }

}  // namespace shardpack
