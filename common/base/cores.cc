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

int CoresOf(pid_t process) {
  cpu_set_t mask[8];  // Room for 8,192 cores.
  return sched_getaffinity(process, sizeof(mask), mask) == 0 ? CPU_COUNT_S(sizeof(mask), mask) : 0;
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
  CoreLimits limits;
  limits.allowed = std::max(1, CoresOf(0));
  // A launcher pins each rank within its own mask, which is that of the whole job.
  limits.machine = std::max({limits.allowed, CoresOf(getppid()), CoresOf(getsid(0))});
  limits.quota = ReadCgroupQuota("");
  return limits;
}

int CoreShare(const CoreLimits& limits, int local_ranks) {
  // With masks of this size spread evenly over the machine, this many ranks meet on ours.
  const int sharers = CeilDiv(local_ranks, std::max(1, limits.machine / limits.allowed));
  int share = CeilDiv(limits.allowed, sharers);
  if (limits.quota) share = std::min(share, static_cast<int>(std::ceil(*limits.quota / local_ranks)));
  return std::max(1, share);
}

}  // namespace shardpack
