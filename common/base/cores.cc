#include "common/base/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "common/base/bytes.h"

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

std::optional<double> QuotaIn(const std::filesystem::path& group) {
  double quota = 0, period = 0;
  if (std::ifstream unified(group / "cpu.max"); unified) {
    unified >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

}  // namespace

std::optional<double> ReadCgroupQuota(const std::string& root) {
  std::optional<double> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':'), second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::filesystem::path mount = std::filesystem::path(root + "/sys/fs/cgroup") / controllers;
    // A container often has its own group mounted as the root, so the walk ends there.
    for (auto group = std::filesystem::path(line.substr(second + 1)).relative_path();;
         group = group.parent_path()) {
      if (const auto quota = QuotaIn(mount / group)) tightest = std::min(*quota, tightest.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return tightest;
}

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

int CoreShare(const CoreLimits& limits, int local_ranks) {
  int share = CeilDiv<int>(limits.own.count(), Sharers(limits, local_ranks));
  if (limits.quota) share = std::min(share, static_cast<int>(std::ceil(*limits.quota / local_ranks)));
  return std::max(1, share);
}

}  // namespace shardpack
