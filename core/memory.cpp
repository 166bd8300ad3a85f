#include <reel/core/error.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/spin_lock.h>
#include <reel/core/internal/storage.h>
#include <reel/core/internal/work.h>
#include <reel/core/memory.h>
#include <reel/core/tensor.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>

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

/// There are 4 classes to each doubling (64, 80, 96, 112, 128, 160, ...), so a block wastes at most 20% of itself and
/// serves many shapes.
SizeClass size_class(int64_t bytes) {
  constexpr int64_t smallest_capacity = 64;
  // The top 3 bits of the last byte's offset pick the class within its doubling.
  const auto last = static_cast<uint64_t>(std::max(bytes, smallest_capacity) - 1);
  const auto shift = static_cast<int64_t>(std::bit_width(last)) - 3;
  const auto quarters = static_cast<int64_t>(last >> shift);  // 4 to 7
  return {.index = 4 * shift + quarters - 4, .capacity = (quarters + 1) << shift};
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

/// malloc keeps the pages of a freed block unless it is very large.
void drop_pages(Storage& block) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* first = block.room();
  auto size = static_cast<size_t>(block.size);
  if (std::align(page, page, first, size)) madvise(first, size / page * page, MADV_DONTNEED);
}

/// The free blocks of one size class.
struct Shelf {
  Storage* first = nullptr;
  int64_t count = 0;
  int64_t fewest = 0;       ///< the lowest `count` in this period: that many blocks were never needed
  uint64_t last_asked = 0;  ///< the number of the latest allocation that came to it

  void push(Storage* block) {
    block->next_free = std::exchange(first, block);
    ++count;
  }

  Storage* pop() {
    --count;
    fewest = std::min(fewest, count);
    return std::exchange(first, first->next_free);
  }
};

/// Blocks on their way back to the system. Declare it before the lock guard: its destructor then frees them after the
/// lock is released.
struct Returns : Shelf {
  ~Returns() {
    while (first) std::free(pop());
  }
};

constinit SpinLock allocator_lock;
[[maybe_unused]] const bool is_fork_safe = hold_across_fork<allocator_lock>();

/// A cache of blocks that follows what is in use. Before it takes more from the system, it gives back what it would
/// hold beyond 1.5 x the recent peak. After each period, it gives back the blocks that nothing took.
class Allocator {
 public:
  Storage* allocate(int64_t bytes) {
    const SizeClass size = size_class(bytes);
    if (Storage* cached = take_cached(size, bytes)) return cached;
    const size_t whole = sizeof(Storage) + (sanitized ? bytes : size.capacity);
    void* block = from_system(whole);
    if (!block) {
      empty_cache();
      block = from_system(whole);
    }
    if (!block) throw Error("out of memory: cannot allocate {} bytes beside the {} in use", bytes, stats().live_bytes);
    const std::lock_guard lock(allocator_lock);
    ++stats_.system_allocations;
    return hand_out(block, bytes, size.capacity);
  }

  void free(Storage* storage) {
    if (storage->is_outgrown) drop_pages(*storage);
    Returns returns;
    const std::lock_guard lock(allocator_lock);
    stats_.live_bytes -= storage->capacity;
    stats_.cached_bytes += storage->capacity;
    Shelf& shelf = shelves_[size_class(storage->capacity).index];
    shelf.push(storage);
    if (sanitized || storage->is_outgrown) evict(shelf, returns);
    if (stats_.cached_bytes > limit_) evict_down_to(limit_, returns);
  }

  MemoryStats stats() const {
    const std::lock_guard lock(allocator_lock);
    return stats_;
  }

  void set_limit(int64_t bytes) {
    empty_cache();
    const std::lock_guard lock(allocator_lock);
    limit_ = std::max<int64_t>(bytes, 0);
  }

 private:
  static constexpr uint64_t period = 1 << 16;       // allocations: more than most training steps make
  static constexpr int64_t spare_bytes = 32 << 20;  // too little to be worth giving back
  static constexpr int64_t classes_in_a_doubling = 4;

  /// A cached block. If there is none, evicts others to make room for a new one, and returns null.
  Storage* take_cached(SizeClass size, int64_t bytes) {
    Returns returns;
    const std::lock_guard lock(allocator_lock);
    ++allocations_;
    if (allocations_ % period == 0) end_period(returns);
    // Taking a block up to twice as large keeps the cache small when shapes vary.
    for (int64_t index = size.index; index <= size.index + classes_in_a_doubling; ++index) {
      Shelf& shelf = shelves_[index];
      if (!shelf.first) continue;
      shelf.last_asked = allocations_;
      Storage* block = shelf.pop();
      stats_.cached_bytes -= block->capacity;
      return hand_out(block, bytes, block->capacity);
    }
    shelves_[size.index].last_asked = allocations_;
    const int64_t live = stats_.live_bytes + size.capacity;
    const int64_t peak = std::max({live, period_peak_, earlier_peak_});
    evict_down_to(peak + peak / 2 + spare_bytes - live, returns);
    return nullptr;
  }

  Storage* hand_out(void* block, int64_t bytes, int64_t capacity) {
    stats_.live_bytes += capacity;
    stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes);
    period_peak_ = std::max(period_peak_, stats_.live_bytes);
    ++storages_;
    auto* storage = new (block) Storage{.id = storages_, .size = bytes, .capacity = capacity, .elements = nullptr};
    storage->elements = static_cast<std::byte*>(storage->room());
    return storage;
  }

  void end_period(Returns& returns) {
    for (Shelf& shelf : shelves_) {
      const int64_t unused = stats_.cached_bytes > spare_bytes ? shelf.fewest : 0;
      for (int64_t i = 0; i < unused; ++i) evict(shelf, returns);
      shelf.fewest = shelf.count;
    }
    earlier_peak_ = std::exchange(period_peak_, stats_.live_bytes);
  }

  /// The sizes that were asked for longest ago go first.
  void evict_down_to(int64_t bytes, Returns& returns) {
    const auto age = [](const Shelf& shelf) { return shelf.first ? shelf.last_asked : UINT64_MAX; };
    while (stats_.cached_bytes > bytes) {
      Shelf& stalest = *std::ranges::min_element(shelves_, {}, age);
      while (stalest.first && stats_.cached_bytes > bytes) evict(stalest, returns);
    }
  }

  void evict(Shelf& shelf, Returns& returns) {
    stats_.cached_bytes -= shelf.first->capacity;
    returns.push(shelf.pop());
  }

  void empty_cache() {
    Returns returns;
    const std::lock_guard lock(allocator_lock);
    evict_down_to(0, returns);
  }

  std::array<Shelf, 256> shelves_{};
  MemoryStats stats_;
  uint64_t allocations_ = 0;
  uint64_t storages_ = 0;
  int64_t period_peak_ = 0;
  int64_t earlier_peak_ = 0;
  int64_t limit_ = INT64_MAX;
};

constinit Allocator allocator;  // ready before, and usable after, any static tensor

}  // namespace

MemoryStats memory_stats() { return allocator.stats(); }

void set_memory_cache_limit(int64_t bytes) { allocator.set_limit(bytes); }

Storage* detail::allocate(int64_t bytes) {
  work.bytes += bytes;
  return allocator.allocate(bytes);
}

void detail::retain(Storage* storage, Holder holder) noexcept {
  storage->references.fetch_add(1, std::memory_order_relaxed);
  if (holder == Holder::model) storage->registration->model_handles.fetch_add(1, std::memory_order_relaxed);
}

void detail::release(Storage* storage, Holder holder) noexcept {
  if (holder == Holder::model) storage->registration->model_handles.fetch_sub(1, std::memory_order_relaxed);
  if (storage->references.load(std::memory_order_acquire) > 1) {  // a sole holder can skip the atomic write
    const int64_t holders_before = storage->references.fetch_sub(1, std::memory_order_acq_rel);
    if (holders_before > 1) return;
  }
  delete storage->registration;
  if (storage->is_foreign) std::destroy_at(static_cast<Owner*>(storage->room()));
  allocator.free(storage);
}

}  // namespace reel
