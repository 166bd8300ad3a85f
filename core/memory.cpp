#include <reel/core/error.h>
#include <reel/core/internal/storage.h>
#include <reel/core/memory.h>
#include <reel/core/tensor.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>

#ifndef __has_feature
#define __has_feature(feature) 0  // NOLINT(bugprone-reserved-identifier)
#endif

namespace reel {
namespace {

using detail::Storage;

// A sanitizer has to see every allocation and every free, at its true size.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) || \
    __has_feature(thread_sanitizer)
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

struct SizeClass {
  int64_t index;
  int64_t capacity;
};

/// Four classes to each doubling, so a block wastes at most a fifth of itself and serves many shapes.
SizeClass size_class(int64_t bytes) {
  const auto last = static_cast<uint64_t>(std::max<int64_t>(bytes, 64) - 1);
  const auto shift = static_cast<int64_t>(std::bit_width(last)) - 3;
  const auto quarters = static_cast<int64_t>(last >> shift);  // 4 to 7
  return {4 * shift + quarters - 4, (quarters + 1) << shift};
}

class Allocator {
 public:
  Storage* allocate(int64_t bytes) {
    const SizeClass size = size_class(bytes);
    const std::lock_guard lock(mutex_);
    void* block = free_[size.index];
    if (block) {
      free_[size.index] = free_[size.index]->next_free;
      stats_.cached_bytes -= size.capacity;
    } else {
      if (posix_memalign(&block, alignof(Storage), sizeof(Storage) + (sanitized ? bytes : size.capacity)) != 0) {
        throw Error("out of memory: cannot allocate {} bytes beside the {} in use", bytes, stats_.live_bytes);
      }
      ++stats_.system_allocations;
    }
    stats_.live_bytes += size.capacity;
    stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
    return new (block) Storage{.capacity = size.capacity};
  }

  void free(Storage* storage) {
    const std::lock_guard lock(mutex_);
    stats_.live_bytes -= storage->capacity;
    stats_.cached_bytes += storage->capacity;
    storage->next_free = std::exchange(free_[size_class(storage->capacity).index], storage);
    // Starting afresh, rather than refusing the newest block, sheds the sizes that are no longer asked for.
    if (sanitized || stats_.cached_bytes > limit_) empty_cache();
  }

  MemoryStats stats() {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

  void set_limit(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    limit_ = bytes;
    empty_cache();
  }

 private:
  void empty_cache() {
    for (Storage*& list : free_) {
      while (list) std::free(std::exchange(list, list->next_free));
    }
    stats_.cached_bytes = 0;
  }

  std::mutex mutex_;
  std::array<Storage*, 256> free_{};
  MemoryStats stats_;
  int64_t limit_ = int64_t{1} << 30;
};

constinit Allocator allocator;  // ready before, and usable after, any static tensor

}  // namespace

MemoryStats memory_stats() { return allocator.stats(); }

void set_memory_cache_limit(int64_t bytes) { allocator.set_limit(bytes); }

Storage* detail::allocate(int64_t bytes) { return allocator.allocate(bytes); }

void detail::retain(Storage* storage) noexcept { storage->references.fetch_add(1, std::memory_order_relaxed); }

void detail::release(Storage* storage) noexcept {
  if (storage->references.fetch_sub(1, std::memory_order_acq_rel) == 1) allocator.free(storage);
}

}  // namespace reel
