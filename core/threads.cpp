#include <reel/core/error.h>
#include <reel/core/internal/parallel.h>
#include <reel/core/threads.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace reel {
namespace {

constexpr int most_threads = 1024;
constexpr int64_t least_cost_of_a_range = 16384;  // a few microseconds, to outweigh the hand-over
constexpr auto spin_time = std::chrono::microseconds(200);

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
  for (int i = 0; i < 64; ++i) {
    if (ready()) return true;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  std::this_thread::yield();
  return false;
}

/// Runs one job at a time. Chunks go to whoever claims them first, the caller included, so a job never waits for a
/// worker that is asleep, has lost its core, or was left behind by fork.
class Pool {
 public:
  using Job = FunctionRef<void(int)>;

  std::atomic<int> threads = available_cpus();

  void run(int chunks, Job job) {
    if (busy_.exchange(true, std::memory_order_acquire)) {
      for (int chunk = 0; chunk < chunks; ++chunk) job(chunk);
      return;
    }
    hire(chunks - 1);
    job_ = &job;
    unfinished_ = chunks - 1;
    unclaimed_ = chunks - 1;
    if (sleepers_ > 0) {
      const std::lock_guard lock(mutex_);
      for (int chunk = 1; chunk < chunks; ++chunk) wake_.notify_one();
    }
    job(0);
    help();
    while (!poll([&] { return unfinished_ == 0; })) {
    }
    busy_.store(false, std::memory_order_release);
  }

 private:
  void hire(int wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread([this] { work(); }).detach();
    } catch (const std::system_error&) {
      workers_ = most_threads;  // the system allows no more threads; those there are take all the chunks
    }
  }

  bool help() {
    bool helped = false;
    for (int chunk = unclaimed_; chunk > 0; chunk = unclaimed_) {
      if (!unclaimed_.compare_exchange_weak(chunk, chunk - 1)) continue;
      (*job_)(chunk);
      --unfinished_;
      helped = true;
    }
    return helped;
  }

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
  const Job* job_ = nullptr;
  alignas(64) std::atomic<int> unclaimed_ = 0;
  alignas(64) std::atomic<int> unfinished_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
};

Pool& pool() {
  static Pool& instance = *new Pool;  // never destroyed: its workers sleep until the process ends
  return instance;
}

}  // namespace

int num_threads() { return pool().threads; }

void set_num_threads(int count) {
  if (count < 1 || count > most_threads) throw Error("set_num_threads: {} is not from 1 to {}", count, most_threads);
  pool().threads = count;
}

void parallel_for(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  const int64_t affordable = std::min(count, count * cost / least_cost_of_a_range);
  const int chunks = affordable < 2 ? 1 : static_cast<int>(std::min<int64_t>(affordable, num_threads()));
  if (chunks == 1) return body(0, count);
  pool().run(chunks, [&](int chunk) { body(count * chunk / chunks, count * (chunk + 1) / chunks); });
}

}  // namespace reel
