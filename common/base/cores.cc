#include "common/base/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

#include "common/base/bytes.h"
#include "common/base/cgroup.h"

namespace shardpack {
namespace {

CoreSet CoresOf(pid_t process) {
  CoreSet cores;
  cpu_set_t mask[CoreSet().size() / CPU_SETSIZE];
  if (sched_getaffinity(process, sizeof(mask), mask) != 0) return cores;
  for (size_t core = 0; core < cores.size(); ++core) cores[core] = CPU_ISSET_S(core, sizeof(mask), mask);
  return cores;
}

// How many of this machine's ranks run on our cores, us included.
int Sharers(const CoreLimits& limits, int local_ranks) {
  if (std::ssize(limits.siblings) + 1 >= local_ranks) {
    const int others = std::count_if(limits.siblings.begin(), limits.siblings.end(),
                                     [&](const CoreSet& cores) { return (cores & limits.own).any(); });
    return std::min(others + 1, local_ranks);
  }
  // The other ranks are not siblings, so their masks are unknown. Assume that the launcher spread masks of
  // equal size evenly over its own cores.
  const int masks = limits.launcher.count() / std::max<size_t>(1, limits.own.count());
  return CeilDiv(local_ranks, std::max(1, masks));
}

}  // namespace

CoreLimits ReadCoreLimits() {
  CoreLimits limits{.own = CoresOf(0), .launcher = CoresOf(getppid()), .quota = ReadCgroupQuota("")};
  std::error_code error;
  for (std::filesystem::directory_iterator thread("/proc/" + std::to_string(getppid()) + "/task", error), end;
       !error && thread != end; thread.increment(error)) {
    std::ifstream children(thread->path() / "children");
    for (pid_t child = 0; children >> child;) {
      if (child != getpid()) limits.siblings.push_back(CoresOf(child));
    }
  }
  return limits;
}

bool IsBoundToOneCore() {
  const CoreSet own = CoresOf(0);
  if (std::cmp_greater_equal(own.count(), sysconf(_SC_NPROCESSORS_CONF))) return false;
  std::set<std::string> cores;
  for (size_t thread = 0; thread < own.size() && cores.size() < 2; ++thread) {
    if (!own[thread]) continue;
    std::string threads = std::to_string(thread);
    std::ifstream("/sys/devices/system/cpu/cpu" + threads + "/topology/thread_siblings_list") >> threads;
    cores.insert(threads);
  }
  return cores.size() == 1;
}

int CoreShare(const CoreLimits& limits, int local_ranks) {
  int share = CeilDiv<int>(limits.own.count(), Sharers(limits, local_ranks));
  if (limits.quota) share = std::min(share, static_cast<int>(std::ceil(*limits.quota / local_ranks)));
  return std::max(1, share);
}

}  // namespace shardpack
