#pragma once

#include <cstdint>

namespace reel::detail {

/// Running totals of what this thread has asked for, which a profiler reads before and after each op.
struct Work {
  uint64_t flops = 0;
  uint64_t bytes = 0;
};

inline constinit thread_local Work work;

}  // namespace reel::detail
