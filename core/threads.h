#pragma once

namespace reel {

/// How many threads share one op. It starts as the number of CPUs that the affinity mask and the cgroup's quota allow.
int num_threads();

/// From 1 to 1024, for the whole process.
void set_num_threads(int count);

}  // namespace reel
