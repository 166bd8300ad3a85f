#pragma once

#include <cstdint>

namespace reel {

/// The counters of the allocator behind every tensor in the process.
struct MemoryStats {
  int64_t live_bytes = 0;          ///< held by tensors now
  int64_t peak_bytes = 0;          ///< the most that live_bytes has been, to within 512 KiB for each thread
  int64_t cached_bytes = 0;        ///< freed, and kept for reuse
  int64_t system_allocations = 0;  ///< how often the cache had no block to give
};

MemoryStats memory_stats();

/// Empties the cache, and limits it to `bytes` from now on. With no limit, the cache's size follows recent memory use.
/// Another thread gives up its own small blocks, 512 KiB at most, when it next frees a tensor.
void set_memory_cache_limit(int64_t bytes);

}  // namespace reel
