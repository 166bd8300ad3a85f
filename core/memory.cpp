#include <reel/core/error.h>
#include <reel/core/internal/packed_copies.h>
#include <reel/core/internal/storage.h>
#include <reel/core/internal/work.h>
#include <reel/core/memory.h>
#include <reel/core/tensor.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>
#include <thread>

#ifndef __has_feature
#define __has_feature(feature) 0  // NOLINT(clang-diagnostic-reserved-macro-identifier)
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

/// Large blocks ask for huge pages, since a product walks more memory than the TLB covers in small ones.
void* from_system(size_t bytes) {
  constexpr size_t huge_page = 2 << 20;
  void* block = nullptr;
  if (posix_memalign(&block, bytes >= huge_page ? huge_page : alignof(Storage), bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (bytes >= huge_page) madvise(block, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
  return block;
}

/// Half the cost of a mutex, for a lock that is held for a few instructions.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

class Allocator {
 public:
  Storage* allocate(int64_t bytes) {
    auto [index, capacity] = size_class(bytes);
    const std::lock_guard lock(mutex_);
    // Taking a block up to twice as large keeps the cache small when shapes vary.
    for (const int64_t last = index + 4; !free_[index] && index < last;) ++index;
    void* block = free_[index];
    if (block) {
      capacity = std::exchange(free_[index], free_[index]->next_free)->capacity;
      stats_.cached_bytes -= capacity;
    } else {
      block = from_system(sizeof(Storage) + (sanitized ? bytes : capacity));
      if (!block) throw Error("out of memory: cannot allocate {} bytes beside the {} in use", bytes, stats_.live_bytes);
      ++stats_.system_allocations;
    }
    stats_.live_bytes += capacity;
    stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
    return new (block) Storage{.capacity = capacity};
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

  SpinLock mutex_;
  std::array<Storage*, 256> free_{};
  MemoryStats stats_;
  int64_t limit_ = int64_t{1} << 30;
};

constinit Allocator allocator;  // ready before, and usable after, any static tensor

}  // namespace

MemoryStats memory_stats() { return allocator.stats(); }

void set_memory_cache_limit(int64_t bytes) { allocator.set_limit(bytes); }

Storage* detail::allocate(int64_t bytes) {
  work.bytes += bytes;
  return allocator.allocate(bytes);
}

void detail::retain(Storage* storage) noexcept { storage->references.fetch_add(1, std::memory_order_relaxed); }

void detail::release(Storage* storage) noexcept {
  auto& references = storage->references;  // the only holder needs no atomic write
  if (references.load(std::memory_order_acquire) > 1 && references.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  delete storage->packed;
  allocator.free(storage);
}

}  // namespace reel
