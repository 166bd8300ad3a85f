#include "peak.h"

#include <reel/core/threads.h>

#include <algorithm>
#include <chrono>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "peak.cpp"
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// Returns how many operations it did.
double multiply_and_add() {
  constexpr int chains = 12, rounds = 500'000;
  volatile float opaque = 0.5;
  const Vec<float> half = splat<float>(opaque);
  std::array<Vec<float>, chains> sums{};
  for (Vec<float>& sum : sums) sum = splat<float>(opaque);
  for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (int i = 0; i < chains; ++i) sums[i] = hn::MulAdd(sums[i], half, half);
  }
#pragma GCC unroll 12
  for (int i = 0; i < chains; ++i) opaque = sum_of_lanes<float>(sums[i]);
  return 2.0 * chains * rounds * lanes<float>;
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {
HWY_EXPORT(multiply_and_add);
double multiply_and_add() { return REEL_DISPATCH(multiply_and_add)(); }
}  // namespace reel::kernels

double bench::peak_gflops() {
  using Clock = std::chrono::steady_clock;
  const int threads = reel::num_threads();
  double best = 0;
  for (int trial = 0; trial < 300; ++trial) {
    double each = 0;
    const Clock::time_point start = Clock::now();
    reel::parallel_for(threads, 1 << 20, [&](int64_t begin, int64_t) {
      const double operations = reel::kernels::multiply_and_add();
      if (begin == 0) each = operations;
    });
    best = std::max(best, each * threads / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best / 1e9;
}
#endif
