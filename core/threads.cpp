#include <pthread.h>
#include <reel/core/error.h>
#include <reel/core/internal/cpu_quota.h>
#include <reel/core/internal/setting.h>
#include <reel/core/internal/widening.h>
#include <reel/core/threads.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

namespace reel {
namespace {

constexpr int most_threads = 1024;
constexpr int64_t least_cost_of_a_range = 4096;  // about a microsecond, to outweigh the hand-over
constexpr int64_t cost_of_a_long_share = 1 << 18;
constexpr int spins_before_yielding = 1024;
constexpr auto spin_time = std::chrono::milliseconds(5);  // a virtual CPU that has gone idle can take as long to wake

int available_cpus() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return within_cpu_quota(CPU_COUNT(&set));
#endif
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, most_threads);
}

/// Spins on `ready` for a moment, then offers the core to any other thread that wants it.
template <class Predicate>
bool poll(const Predicate& ready) {
  for (int i = 0; i < spins_before_yielding; ++i) {
    if (ready()) return true;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  std::this_thread::yield();
  return false;
}

/// What the threads of a job need of its caller.
struct Caller {
  detail::Widening* widening = detail::Widening::current;
  std::atomic<bool> has_failed = false;
  std::exception_ptr failure{};  ///< the first
};

/// Each thread has an equal share of the items. A long share ends in two short chunks, which a thread on a faster core
/// can take over.
struct Job {
  static constexpr int chunks_in_a_long_share = 3;
  static constexpr int64_t short_chunk_divisor = 6;  // a short chunk is 1/6 of its share

  int64_t count;
  int shares;
  bool is_long;
  bool is_widening;  ///< spares the other threads a look at the caller's cache line
  detail::FunctionRef<void(int64_t, int64_t)> body;
  Caller* caller;

  int chunks() const { return is_long ? chunks_in_a_long_share * shares : shares; }

  void run(int chunk) const noexcept {
    const int share = chunk % shares;
    const int part = chunk / shares;
    const int64_t begin = count * share / shares;
    const int64_t end = count * (share + 1) / shares;
    const int64_t tail = is_long ? (end - begin) / short_chunk_divisor : 0;
    const std::array cuts{begin, end - 2 * tail, end - tail, end};
    const Setting as_the_caller(detail::Widening::current, is_widening ? caller->widening : nullptr);
    try {
      if (cuts[part] < cuts[part + 1]) body(cuts[part], cuts[part + 1]);
    } catch (...) {
      if (!caller->has_failed.exchange(true)) caller->failure = std::current_exception();
    }
  }
};

/// Runs one job at a time. Chunks go to whoever claims them first, the caller included, so a job never waits for a
/// worker that is asleep or has lost its core.
class Pool {
 public:
  explicit Pool(int threads) : threads(threads) {}

  std::atomic<int> threads;

  void run(const Job& job) {
    // If the pool has a job already, this thread runs the whole of the new one.
    const bool was_busy = busy_.exchange(true, std::memory_order_acquire);
    if (was_busy) {
      for (int chunk = 0; chunk < job.chunks(); ++chunk) job.run(chunk);
      return;
    }

    // Offer the workers every chunk but the first.
    hire(job.shares - 1);
    job_ = job;
    unfinished_.store(job.chunks() - 1, std::memory_order_relaxed);
    unclaimed_ = job.chunks() - 1;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      for (int share = 1; share < job.shares; ++share) wake_.notify_one();
    }

    // Run the first chunk and any that are still unclaimed, then wait for the rest.
    job.run(0);
    help();
    while (!poll([&] { return unfinished_ == 0; })) {
    }
    busy_.store(false, std::memory_order_release);
  }

 private:
  /// Starts workers until there are `wanted`.
  void hire(int wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread([this] { work(); }).detach();
    } catch (const std::exception&) {
      workers_ = most_threads;  // the system allows no more threads; those there are take all the chunks
    }
  }

  /// Claims and runs chunks until none is left. Returns whether it ran any.
  bool help() {
    bool helped = false;
    for (int left = unclaimed_; left > 0; left = unclaimed_) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      job_->run(job_->chunks() - left);
      --unfinished_;
      helped = true;
    }
    return helped;
  }

  /// A worker polls for chunks, and goes to sleep after `spin_time` without one.
  [[noreturn]] void work() {
    using Clock = std::chrono::steady_clock;
    const auto has_work = [&] { return unclaimed_ > 0; };
    for (;;) {
      for (auto idle_since = Clock::now(); Clock::now() - idle_since < spin_time;) {
        if (poll(has_work) && help()) idle_since = Clock::now();
      }
      std::unique_lock lock(mutex_);
      ++sleepers_;
      if (!has_work()) wake_.wait(lock);
      --sleepers_;
    }
  }

  std::atomic<bool> busy_ = false;  // its holder owns workers_ and job_
  int workers_ = 0;

  // A job and its counters share one cache line, since moving a line between cores can take longer than a small chunk.
  alignas(64) std::optional<Job> job_;
  std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;

  alignas(64) std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

/// Never destroyed: its workers sleep until the process ends. A forked child has none of them, and so starts afresh.
Pool& pool() {
  static Pool* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { instance = new Pool(instance->threads); });
    return new Pool(available_cpus());
  }();
  return *instance;
}

}  // namespace

int num_threads() { return pool().threads; }

void set_num_threads(int count) {
  if (count < 1 || count > most_threads) throw Error("set_num_threads: {} is not from 1 to {}", count, most_threads);
  pool().threads = count;
}

void parallel_for(int64_t count, int64_t cost, detail::FunctionRef<void(int64_t, int64_t)> body) try {
  if (count <= 0) return;
  int64_t work = 0;
  if (__builtin_mul_overflow(count, cost, &work)) work = INT64_MAX;
  const int64_t affordable = std::min(count, work / least_cost_of_a_range);
  const int shares = affordable < 2 ? 1 : static_cast<int>(std::min<int64_t>(affordable, num_threads()));
  if (shares == 1) return body(0, count);
  Caller caller;
  pool().run({.count = count,
              .shares = shares,
              .is_long = work / shares >= cost_of_a_long_share,
              .is_widening = caller.widening != nullptr,
              .body = body,
              .caller = &caller});
  if (caller.failure) std::rethrow_exception(caller.failure);
} catch (const std::bad_alloc&) {
  throw Error("out of memory: a kernel cannot allocate its working space");
}

}  // namespace reel
