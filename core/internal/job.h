#pragma once

#include <reel/core/function_ref.h>
#include <reel/core/internal/widening.h>

#include <atomic>
#include <exception>
#include <functional>

namespace reel::detail {

/// A call of `parallel_for` that is worth sharing. Each thread has an equal share of the items. A long share ends in
/// short chunks, which a thread on a faster core can take over.
struct Job {
  /// What the threads need of the one that called.
  struct Caller {
    Widening* widening = Widening::current;
    std::atomic<bool> has_failed = false;
    std::exception_ptr failure{};  ///< the first
  };

  static constexpr int chunks_in_a_long_share = 3;

  int64_t count;
  int shares;
  bool is_long;
  bool is_widening;  ///< spares the other threads a look at the caller's cache line
  FunctionRef<void(int64_t, int64_t)> body;
  Caller* caller;

  int chunks_in_a_share() const { return is_long ? chunks_in_a_long_share : 1; }
  void run(int share, int chunk) const noexcept;
};

/// If set, it gets this thread's jobs in place of the pool. A benchmark times each chunk so.
inline constinit thread_local const std::function<void(const Job&)>* job_taker = nullptr;

}  // namespace reel::detail
