// For kernels that make several passes over each row of a contiguous tensor.
#if defined(REEL_OPS_CPU_SIMD_ROWS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_OPS_CPU_SIMD_ROWS_H
#undef REEL_OPS_CPU_SIMD_ROWS_H
#else
#define REEL_OPS_CPU_SIMD_ROWS_H
#endif

#include <reel/ops/cpu/simd/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// Calls `body(row)` for each row along the last dimension of `x`, across the threads. `cost` is an element's.
template <class Body>
void each_row(const Tensor& x, int64_t cost, const Body& body) {
  if (x.numel() == 0) return;
  constexpr int64_t cost_of_a_row = 64;  // before its first element
  parallel_for(x.numel() / x.size(-1), cost * x.size(-1) + cost_of_a_row, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row);
  });
}

/// The sum of `term(block)` over a row of `size`. The lanes empty into a double often enough to keep it accurate.
template <class T, class Term>
HWY_INLINE double sum_over(int64_t size, const Term& term) {
  constexpr int64_t n = lanes<T>;
  constexpr int64_t run = 64 * n;
  double total = 0;
  for (int64_t at = 0; at < size;) {
    Vec<T> partial = splat<T>(0);
    const int64_t end = size - at < run ? size : at + run;
    for (; at + n <= end; at += n) partial = partial + term(Block<T>{at, n});
    if (at < end) partial = partial + hn::IfThenElseZero(hn::FirstN(Tag<T>(), end - at), term(Block<T>{at, end - at}));
    total += sum_of_lanes<T>(partial);
    at = end;
  }
  return total;
}

/// What to subtract before exponentiating: the row's maximum, or 0 for a row of -inf. A NaN shows later, in the sum.
template <class T>
T shift_of(const T* x, int64_t n) {
  Vec<T> best = splat<T>(-infinity<T>);
  Vec<T> other = best;
  for (; n >= 2 * lanes<T>; n -= 2 * lanes<T>) {
    best = hn::Max(best, hn::LoadU(Tag<T>(), x));
    other = hn::Max(other, hn::LoadU(Tag<T>(), x + lanes<T>));
    x += 2 * lanes<T>;
  }
  for (auto block : Blocks<T>(n)) best = hn::Max(best, block.load(x, -infinity<T>));
  const T shift = hn::GetLane(hn::MaxOfLanes(Tag<T>(), hn::Max(best, other)));
  return shift == -infinity<T> ? 0 : shift;
}

template <class T>
HWY_INLINE Vec<T> shifted_exp(Block<T> block, const T* x, T shift) {
  return vec::exp_nonpositive(block.load(x, -infinity<T>) - splat<T>(shift));
}

/// A row of -inf sums to 0. Taking 1 for it leaves its probabilities 0, and their logarithms -inf.
inline double nonzero(double total) { return total == 0 ? 1 : total; }

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
