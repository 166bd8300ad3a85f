#include <reel/core/internal/cpu_quota.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <vector>

namespace reel {
namespace {

/// A quota of "max" fails to parse and one of -1 is negative: both mean that there is none.
int limited_by_quota(int cpus, std::istream& quota_file, std::istream& period_file) {
  double quota = 0;
  double period = 0;
  if (!(quota_file >> quota) || !(period_file >> period) || quota <= 0 || period <= 0) return cpus;
  return static_cast<int>(std::min<double>(cpus, std::ceil(quota / period)));
}

/// The process's cgroup under a controller, then its ancestors: "/a/b", "/a", "". For cgroup v2, which has a single
/// tree, the controller is "".
std::vector<std::string> groups_of(const std::string& controller, const std::string& root) {
  std::string group;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // such as "4:cpu,cpuacct:/system.slice/a.service"
    const size_t first = line.find(':') + 1;
    const size_t path = line.find(":/", first);
    if (path == std::string::npos) continue;
    const std::string controllers = ',' + line.substr(first, path - first) + ',';
    if (controllers.find(',' + controller + ',') != std::string::npos) group = line.substr(path + 1);
  }
  std::vector<std::string> groups{group};
  while (!group.empty()) {
    group.resize(group.rfind('/'));
    groups.push_back(group);
  }
  return groups;
}

}  // namespace

int within_cpu_quota(int cpus, const std::string& root) {
  const std::string version_2 = root + "/sys/fs/cgroup";
  const std::string version_1 = version_2 + "/cpu";
  for (const std::string& group : groups_of("cpu", root)) {
    std::ifstream quota(version_1 + group + "/cpu.cfs_quota_us");
    std::ifstream period(version_1 + group + "/cpu.cfs_period_us");
    cpus = limited_by_quota(cpus, quota, period);
  }
  for (const std::string& group : groups_of("", root)) {
    std::ifstream limits(version_2 + group + "/cpu.max");
    cpus = limited_by_quota(cpus, limits, limits);
  }
  return cpus;
}

}  // namespace reel
