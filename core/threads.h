#pragma once

#include <reel/core/function_ref.h>

#include <cstdint>

namespace reel {

/// How many threads share one op. It starts as the environment's REEL_NUM_THREADS, or else as the number of CPUs that
/// the affinity mask and the cgroup's quota allow.
int num_threads();

/// From 1 to 1024, for the whole process.
void set_num_threads(int count);

/// Runs a kernel on Reel's threads: splits [0, count) into a few ranges per thread, and calls `body(begin, end)` on
/// each. If a call throws, the exception is rethrown here once the other calls have ended.
///
/// `cost` is the work of one item, counted in additions of two elements; too little work stays on the calling thread.
/// The ranges depend only on the arguments and `num_threads()`, not on which threads end up running them.
void parallel_for(int64_t count, int64_t cost, detail::FunctionRef<void(int64_t, int64_t)> body);

}  // namespace reel
