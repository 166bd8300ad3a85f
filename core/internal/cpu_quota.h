#pragma once

#include <string>

namespace reel {

/// `cpus`, lowered to the tightest CPU quota of the process's cgroups. `root` is where /proc and /sys are found.
int within_cpu_quota(int cpus, const std::string& root = "");

}  // namespace reel
