#pragma once

#include <reel/core/internal/function_ref.h>

#include <cstdint>
#include <string>

namespace reel {

/// Splits [0, count) into a few ranges for each thread, and calls `body(begin, end)` on each. `body` must not throw.
///
/// `cost` is the work of one item, counted in additions of two elements; too little work stays on the calling thread.
/// The ranges depend on the arguments and `num_threads()` alone, whichever threads come to run them.
void parallel_for(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body);

/// `cpus`, lowered to the tightest CPU quota of the process's cgroups. `root` is where /proc and /sys are found.
int within_cpu_quota(int cpus, const std::string& root = "");

}  // namespace reel
