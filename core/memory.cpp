#include <reel/core/error.h>
#include <reel/core/internal/per_thread.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/shelf.h>
#include <reel/core/internal/spin_lock.h>
#include <reel/core/internal/storage.h>
#include <reel/core/internal/work.h>
#include <reel/core/memory.h>
#include <reel/core/tensor.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <new>

#ifndef __has_feature
#define __has_feature(feature) 0  // NOLINT(clang-diagnostic-reserved-macro-identifier)
#endif

namespace reel {
namespace {

using detail::Shelf;
using detail::size_class;
using detail::SizeClass;
using detail::Storage;

// A sanitizer has to see every allocation and every free, at its true size.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) || \
    __has_feature(thread_sanitizer)
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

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

/// malloc would keep the pages of a freed block unless it is very large.
void to_system(Storage* block) {
  constexpr int64_t least_worth_a_call = 1 << 18;
  if (!sanitized && block->capacity >= least_worth_a_call) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    void* first = block->room();
    auto size = static_cast<size_t>(block->capacity);
    if (std::align(page, page, first, size)) madvise(first, size / page * page, MADV_DONTNEED);
  }
  std::free(block);
}

/// Ids come from a range that is the thread's own.
uint64_t new_storage_id() {
  constexpr uint64_t range = 1 << 16;
  static constinit std::atomic<uint64_t> next_range = range;
  static constinit thread_local uint64_t next = 0;
  if (next % range == 0) next = next_range.fetch_add(range, std::memory_order_relaxed);
  return next++;
}

Storage* storage_in(void* block, int64_t bytes, int64_t capacity) {
  auto* storage = new (block) Storage{.id = new_storage_id(), .size = bytes, .capacity = capacity, .elements = nullptr};
  storage->elements = static_cast<std::byte*>(storage->room());
  return storage;
}

/// The small blocks that one thread has freed, which it takes again with no lock. To the shared cache they are in use.
struct ThreadCache {
  static constexpr int64_t largest_block = 4096;
  static constexpr int64_t most_bytes = 1 << 19;

  ThreadCache();
  ThreadCache(const ThreadCache&) = delete;
  ThreadCache& operator=(const ThreadCache&) = delete;
  ~ThreadCache();

  /// Null if it has none.
  Storage* take(int64_t size) {
    Shelf& shelf = shelves[size_class(size).index];
    if (!shelf.first) return nullptr;
    const int64_t capacity = shelf.first->capacity;
    bytes.store(held() - capacity, std::memory_order_relaxed);
    return storage_in(shelf.pop(), size, capacity);
  }

  void keep(Storage* block) {
    if (held() + block->capacity > most_bytes) give_all_back();  // or sizes that are no longer used could fill it
    bytes.store(held() + block->capacity, std::memory_order_relaxed);
    shelves[size_class(block->capacity).index].push(block);
  }

  void give_all_back();
  int64_t held() const { return bytes.load(std::memory_order_relaxed); }

  std::array<Shelf, size_class(largest_block).index + 1> shelves{};
  std::atomic<int64_t> bytes = 0;  ///< other threads read it, for `memory_stats`
  uint64_t allocations = 0;
  ThreadCache* next = nullptr;  ///< in the list of them all
};

using OwnCache = detail::PerThread<ThreadCache>;

/// Blocks on their way back to the system. Declare it before the lock guard: its destructor then frees them after the
/// lock is released.
struct Returns : Shelf {
  ~Returns() {
    while (first) to_system(pop());
  }
};

constinit SpinLock allocator_lock;
[[maybe_unused]] const bool is_fork_safe = hold_across_fork<allocator_lock>();

/// A cache of blocks that follows what is in use. Before it takes more from the system, it gives back what it would
/// hold beyond the recent peak plus half of the recent swing, which is how far use has fallen from that peak. So
/// weights earn it no room. After each period, it gives back the blocks that nothing took.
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
    Returns returns;
    const std::lock_guard lock(allocator_lock);
    stats_.live_bytes -= storage->capacity;
    stats_.cached_bytes += storage->capacity;
    period_.swing = std::max(period_.swing, period_.peak - stats_.live_bytes);
    Shelf& shelf = shelves_[size_class(storage->capacity).index];
    shelf.push(storage);
    if (sanitized || storage->is_outgrown) evict(shelf, returns);
    if (stats_.cached_bytes > limit_) evict_down_to(limit_, returns);
  }

  MemoryStats stats() {
    const std::lock_guard lock(allocator_lock);
    MemoryStats all = stats_;
    for (const ThreadCache* cache = thread_caches_; cache; cache = cache->next) {
      const int64_t held = cache->held();
      all.live_bytes -= held;
      all.cached_bytes += held;
    }
    stats_.peak_bytes = std::max(stats_.peak_bytes, all.live_bytes);
    all.peak_bytes = stats_.peak_bytes;
    return all;
  }

  /// Those that a thread's own cache has served count towards the period too.
  void count_allocations(uint64_t count) {
    Returns returns;
    const std::lock_guard lock(allocator_lock);
    advance(count, returns);
  }

  void add(ThreadCache& cache) {
    const std::lock_guard lock(allocator_lock);
    cache.next = std::exchange(thread_caches_, &cache);
  }

  void remove(const ThreadCache& cache) {
    const std::lock_guard lock(allocator_lock);
    ThreadCache** link = &thread_caches_;
    while (*link != &cache) link = &(*link)->next;
    *link = cache.next;
  }

  void set_limit(int64_t bytes) {
    empty_cache();
    const std::lock_guard lock(allocator_lock);
    limit_ = std::max<int64_t>(bytes, 0);
  }

 private:
  struct Use {
    int64_t peak = 0;
    int64_t swing = 0;
  };

  static constexpr uint64_t period = 1 << 16;      // allocations: more than most training steps make
  static constexpr int64_t spare_bytes = 4 << 20;  // too little to be worth giving back
  static constexpr int64_t classes_in_a_doubling = 4;

  /// A cached block. If there is none, evicts others to make room for a new one, and returns null.
  Storage* take_cached(SizeClass size, int64_t bytes) {
    Returns returns;
    const std::lock_guard lock(allocator_lock);
    advance(1, returns);
    // Taking a block up to twice as large keeps the cache small when shapes vary. A thread's cache needs the very size.
    const int64_t largest = size.index + (bytes > ThreadCache::largest_block ? classes_in_a_doubling : 0);
    for (int64_t index = size.index; index <= largest; ++index) {
      Shelf& shelf = shelves_[index];
      if (!shelf.first) continue;
      shelf.last_asked = allocations_;
      Storage* block = shelf.pop();
      stats_.cached_bytes -= block->capacity;
      return hand_out(block, bytes, block->capacity);
    }
    shelves_[size.index].last_asked = allocations_;
    const int64_t live = stats_.live_bytes + size.capacity;
    const int64_t peak = std::max({live, period_.peak, earlier_period_.peak});
    const int64_t swing = std::max(period_.swing, earlier_period_.swing);
    evict_down_to(peak + swing / 2 + spare_bytes - live, returns);
    return nullptr;
  }

  Storage* hand_out(void* block, int64_t bytes, int64_t capacity) {
    stats_.live_bytes += capacity;
    const ThreadCache* own = OwnCache::find();
    stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.live_bytes - (own ? own->held() : 0));
    period_.peak = std::max(period_.peak, stats_.live_bytes);
    return storage_in(block, bytes, capacity);
  }

  void advance(uint64_t allocations, Returns& returns) {
    const uint64_t before = std::exchange(allocations_, allocations_ + allocations);
    if (allocations_ / period != before / period) end_period(returns);
  }

  void end_period(Returns& returns) {
    for (Shelf& shelf : shelves_) {
      const int64_t unused = stats_.cached_bytes > spare_bytes ? shelf.fewest : 0;
      for (int64_t i = 0; i < unused; ++i) evict(shelf, returns);
      shelf.fewest = shelf.count;
    }
    earlier_period_ = std::exchange(period_, {.peak = stats_.live_bytes});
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
  Use period_;
  Use earlier_period_;
  int64_t limit_ = INT64_MAX;
  ThreadCache* thread_caches_ = nullptr;
};

constinit Allocator allocator;  // ready before, and usable after, any static tensor

/// Under a limit, all blocks go to the shared cache, which keeps it.
constinit std::atomic<bool> do_threads_cache = !sanitized;

ThreadCache::ThreadCache() { allocator.add(*this); }

ThreadCache::~ThreadCache() {
  give_all_back();
  allocator.remove(*this);
}

void ThreadCache::give_all_back() {
  bytes = 0;
  for (Shelf& shelf : shelves) {
    while (shelf.first) allocator.free(shelf.pop());
  }
}

void free_block(Storage* block) {
  if (ThreadCache* own = OwnCache::find()) {
    const bool may_keep = do_threads_cache.load(std::memory_order_relaxed);
    if (may_keep && block->capacity <= ThreadCache::largest_block) return own->keep(block);
    if (!may_keep && own->held() > 0) own->give_all_back();
  }
  allocator.free(block);
}

}  // namespace

MemoryStats memory_stats() { return allocator.stats(); }

void set_memory_cache_limit(int64_t bytes) {
  do_threads_cache = !sanitized && bytes == INT64_MAX;
  OwnCache::get().give_all_back();
  allocator.set_limit(bytes);
}

Storage* detail::allocate(int64_t bytes) {
  work.bytes += bytes;
  if (bytes > ThreadCache::largest_block) return allocator.allocate(bytes);
  ThreadCache& own = OwnCache::get();
  Storage* cached = own.take(bytes);
  if (!cached) return allocator.allocate(bytes);
  constexpr uint64_t counted_together = 1024;
  if (++own.allocations % counted_together == 0) allocator.count_allocations(counted_together);
  return cached;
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
  free_block(storage);
}

}  // namespace reel
