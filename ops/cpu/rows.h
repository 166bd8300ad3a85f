// For kernels that make several passes over each row of a contiguous tensor.
#if defined(REEL_OPS_CPU_ROWS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_OPS_CPU_ROWS_H
#undef REEL_OPS_CPU_ROWS_H
#else
#define REEL_OPS_CPU_ROWS_H
#endif

#include <reel/ops/cpu/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// Calls `body(row)` for each row along the last dimension of `x`, across the threads. `cost` is an element's.
template <class Body>
void each_row(const Tensor& x, int64_t cost, const Body& body) {
  if (x.numel() == 0) return;
  parallel_for(x.numel() / x.size(-1), cost * x.size(-1) + 64, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row);
  });
}

/// The sum of `term(block)` over a row of `size`. The lanes empty into a double often enough to keep it accurate.
template <class T, class Term>
HWY_INLINE double sum_over(int64_t size, const Term& term) {
  double total = 0;
  Vec<T> partial = splat<T>(0);
  for (auto block : Blocks<T>(size)) {
    const Vec<T> v = term(block);
    partial = partial + (block.count < lanes<T> ? hn::IfThenElseZero(hn::FirstN(Tag<T>(), block.count), v) : v);
    if ((block.at / lanes<T>) % 64 == 63) {
      total += sum_of_lanes<T>(partial);
      partial = splat<T>(0);
    }
  }
  return total + sum_of_lanes<T>(partial);
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
