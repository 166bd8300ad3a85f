#include <pthread.h>
#include <reel/core/error.h>
#include <reel/core/internal/cpu_quota.h>
#include <reel/core/internal/job.h>
#include <reel/core/internal/setting.h>
#include <reel/core/threads.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <thread>

namespace reel {
namespace {

using detail::Job;

constexpr int most_threads = 1024;
constexpr int64_t least_cost_of_a_range = 4096;  // about a microsecond, to outweigh the hand-over
constexpr int64_t cost_of_a_long_share = 1
                                         << 20;  // a shorter one loses more by starting again than it gains in balance
constexpr int spins_before_yielding = 1024;
constexpr auto spin_time = std::chrono::milliseconds(5);  // a virtual CPU that has gone idle can take as long to wake

int available_cpus() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return within_cpu_quota(CPU_COUNT(&set));
#endif
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, most_threads);
}

int first_thread_count() {
  const char* given = std::getenv("REEL_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  if (!given || !*given) return available_cpus();
  const std::string_view text = given;
  int count = 0;
  const bool is_number =
      std::from_chars(text.data(), text.data() + text.size(), count).ptr == text.data() + text.size();
  if (!is_number || count < 1 || count > most_threads) {
    throw Error("REEL_NUM_THREADS is '{}', which is not a number from 1 to {}", text, most_threads);
  }
  return count;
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

/// One thread's share of the job. It has a cache line to itself, and holds a copy of the job, since moving a line
/// between cores can take longer than a short share.
struct alignas(64) Desk {
  std::optional<Job> job;           ///< to be read only by a thread that has claimed a chunk
  std::atomic<int> unclaimed = 0;   ///< chunks
  std::atomic<int> unfinished = 0;  ///< chunks
  std::atomic<int> is_asleep = 0;   ///< an int, since the system can wait on that

  void offer(const Job& next) {
    job = next;
    unfinished.store(next.chunks_in_a_share(), std::memory_order_relaxed);
    unclaimed = next.chunks_in_a_share();
    if (is_asleep && is_asleep.exchange(0)) is_asleep.notify_one();
  }

  void sleep_until_offered() {
    is_asleep = 1;
    if (unclaimed == 0) is_asleep.wait(1);
    is_asleep = 0;
  }
};

/// Runs one job at a time. A share goes to the same thread each time, whose cache then holds its data. But any thread
/// that is free takes what is left of another's, so a job never waits for a worker that is asleep or has lost its core.
class Pool {
 public:
  explicit Pool(int threads) : threads(threads) {}

  std::atomic<int> threads;

  void run(const Job& job) {
    // If the pool has a job already, this thread runs the whole of the new one.
    const bool was_busy = busy_.exchange(true, std::memory_order_acquire);
    if (was_busy) {
      for (int share = 0; share < job.shares; ++share) {
        for (int chunk = 0; chunk < job.chunks_in_a_share(); ++chunk) job.run(share, chunk);
      }
      return;
    }

    hire(job.shares - 1);
    for (int share = 1; share < job.shares; ++share) desks_[share].offer(job);
    if (job.is_long) {
      desks_[0].offer(job);
      clear_desk(0);
    } else {
      job.run(0, 0);
    }

    help_others(0, job.shares);
    for (int share = 0; share < job.shares; ++share) {
      while (!poll([&] { return desks_[share].unfinished == 0; })) {
      }
    }
    busy_.store(false, std::memory_order_release);
  }

 private:
  /// Starts workers until there are `wanted`.
  void hire(int wanted) {
    try {
      for (; can_hire_ && workers_ < wanted; ++workers_) std::thread(&Pool::work, this, workers_ + 1).detach();
    } catch (const std::exception&) {
      can_hire_ = false;  // the system allows no more threads; those there are take all the chunks
    }
  }

  /// Claims and runs the chunks of a share until none is left. Tells whether they were of a long job.
  bool clear_desk(int share) {
    Desk& desk = desks_[share];
    bool was_long = false;
    for (int left = desk.unclaimed; left > 0; left = desk.unclaimed) {
      if (!desk.unclaimed.compare_exchange_weak(left, left - 1)) continue;
      was_long = desk.job->is_long;
      desk.job->run(share, desk.job->chunks_in_a_share() - left);
      --desk.unfinished;
    }
    return was_long;
  }

  void help_others(int own, int shares) {
    for (int i = 1; i < shares; ++i) clear_desk((own + i) % shares);
  }

  /// A worker polls its own desk, and goes to sleep after `spin_time` with nothing on it. It looks at the others only
  /// after a long share or a pause, since each look takes a cache line from another core.
  [[noreturn]] void work(int own) {
    using Clock = std::chrono::steady_clock;
    Desk& desk = desks_[own];
    for (;;) {
      for (auto idle_since = Clock::now(); Clock::now() - idle_since < spin_time;) {
        const bool has_work = poll([&] { return desk.unclaimed > 0; });
        const bool was_long = has_work && clear_desk(own);
        if (was_long || !has_work) help_others(own, threads);
        if (has_work) idle_since = Clock::now();
      }
      desk.sleep_until_offered();
    }
  }

  alignas(64) std::atomic<bool> busy_ = false;  // its holder owns the next two, and fills the desks
  int workers_ = 0;
  bool can_hire_ = true;
  std::array<Desk, most_threads> desks_;
};

/// Never destroyed: its workers sleep until the process ends. A forked child has none of them, and so starts afresh.
Pool& pool() {
  static Pool* instance = [] {
    const int threads = first_thread_count();
    pthread_atfork(nullptr, nullptr, [] { instance = new Pool(instance->threads); });
    return new Pool(threads);
  }();
  return *instance;
}

}  // namespace

void Job::run(int share, int chunk) const noexcept {
  constexpr int64_t short_chunk_divisor = 6;  // a short chunk is 1/6 of its share
  const int64_t begin = count * share / shares;
  const int64_t end = count * (share + 1) / shares;
  const int64_t tail = is_long ? (end - begin) / short_chunk_divisor : 0;
  const std::array cuts{begin, end - 2 * tail, end - tail, end};
  const Setting as_the_caller(Widening::current, is_widening ? caller->widening : nullptr);
  try {
    if (cuts[chunk] < cuts[chunk + 1]) body(cuts[chunk], cuts[chunk + 1]);
  } catch (...) {
    if (!caller->has_failed.exchange(true)) caller->failure = std::current_exception();
  }
}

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
  Job::Caller caller;
  const Job job{.count = count,
                .shares = shares,
                .is_long = work / shares >= cost_of_a_long_share,
                .is_widening = caller.widening != nullptr,
                .body = body,
                .caller = &caller};
  if (detail::job_taker) {
    (*detail::job_taker)(job);
  } else {
    pool().run(job);
  }
  if (caller.failure) std::rethrow_exception(caller.failure);
} catch (const std::bad_alloc&) {
  throw Error("out of memory: a kernel cannot allocate its working space");
}

}  // namespace reel
