#include <reel/core/internal/cpu_quota.h>

#include <algorithm>
#include <cmath>
#include <fstream>

namespace reel {
namespace {

/// A quota of "max" fails to parse and one of -1 is negative: both mean that there is none.
int limited(int cpus, std::istream& quota_file, std::istream& period_file) {
  double quota = 0, period = 0;
  if (!(quota_file >> quota) || !(period_file >> period) || quota <= 0 || period <= 0) return cpus;
  return static_cast<int>(std::min<double>(cpus, std::ceil(quota / period)));
}

}  // namespace

int within_cpu_quota(int cpus, const std::string& root) {
  const std::string mount = root + "/sys/fs/cgroup";
  std::ifstream v1_quota(mount + "/cpu/cpu.cfs_quota_us"), v1_period(mount + "/cpu/cpu.cfs_period_us");
  cpus = limited(cpus, v1_quota, v1_period);

  std::string group;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  for (;; group.resize(group.rfind('/'))) {  // version 2: the process's own group, then each one above it
    std::ifstream limits(mount + group + "/cpu.max");
    cpus = limited(cpus, limits, limits);
    if (group.empty()) return cpus;
  }
}

}  // namespace reel
