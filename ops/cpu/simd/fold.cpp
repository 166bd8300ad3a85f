#include <reel/ops/cpu/fold.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/fold.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

constexpr double identity_of(Fold fold) {
  if (fold == Fold::max) return -infinity<double>;
  if (fold == Fold::min) return infinity<double>;
  return fold == Fold::product ? 1 : 0;
}

template <Fold F, class V>
HWY_INLINE V fold_in(V total, V v) {
  if constexpr (F == Fold::sum) return total + v;
  if constexpr (F == Fold::sum_of_sizes) return total + hn::Abs(v);
  if constexpr (F == Fold::sum_of_squares) return hn::MulAdd(v, v, total);
  if constexpr (F == Fold::product) return total * v;
  if constexpr (F == Fold::max) return vec::max(total, v);
  if constexpr (F == Fold::min) return vec::min(total, v);
}

template <Fold F, class T>
HWY_INLINE double fold_one_by_one(const T* x, int64_t size) {
  const hn::CappedTag<double, 1> one;
  auto total = hn::Set(one, identity_of(F));
  for (int64_t i = 0; i < size; ++i) total = fold_in<F>(total, hn::Set(one, x[i]));
  return hn::GetLane(total);
}

/// A maximum or a minimum is exact in the row's own type. The row has at least one vector, and its last overlaps.
template <Fold F, class T>
HWY_INLINE double extreme_of_row(const T* x, int64_t size) {
  constexpr int64_t n = lanes<T>;
  const Tag<T> tag;
  Vec<T> best = hn::LoadU(tag, x + size - n);
  Vec<T> other = best;
  auto has_nan = hn::IsNaN(best);
  for (int64_t at = 0; at + n < size; at += 2 * n) {
    const Vec<T> first = hn::LoadU(tag, x + at);
    const Vec<T> second = hn::LoadU(tag, x + std::min(at + n, size - n));
    best = F == Fold::max ? hn::Max(best, first) : hn::Min(best, first);
    other = F == Fold::max ? hn::Max(other, second) : hn::Min(other, second);
    has_nan = hn::Or(has_nan, hn::Or(hn::IsNaN(first), hn::IsNaN(second)));
  }
  if (!hn::AllFalse(tag, has_nan)) return std::numeric_limits<double>::quiet_NaN();
  return hn::GetLane(F == Fold::max ? hn::MaxOfLanes(tag, hn::Max(best, other))
                                    : hn::MinOfLanes(tag, hn::Min(best, other)));
}

template <Fold F, class T>
HWY_INLINE double fold_row(const T* x, int64_t size) {
  constexpr int64_t n = lanes<double>;
  constexpr Fold merge = merging(F);
  if (size < 2 * n) return fold_one_by_one<F>(x, size);
  if constexpr (F == Fold::max || F == Fold::min) return extreme_of_row<F>(x, size);

  // Four totals, so that no step waits for the one before.
  Vec<double> total = splat<double>(identity_of(F));
  Vec<double> second = total;
  Vec<double> third = total;
  Vec<double> fourth = total;
  for (; size >= 4 * n; size -= 4 * n) {
    constexpr Block<double> block{0, n};
    total = fold_in<F>(total, block.load(x));
    second = fold_in<F>(second, block.load(x + n));
    third = fold_in<F>(third, block.load(x + 2 * n));
    fourth = fold_in<F>(fourth, block.load(x + 3 * n));
    x += 4 * n;
  }
  total = fold_in<merge>(fold_in<merge>(total, second), fold_in<merge>(third, fourth));
  for (auto block : Blocks<double>(size)) total = fold_in<F>(total, block.load(x, identity_of(F)));
  if constexpr (merge == Fold::sum) return sum_of_lanes<double>(total);
  std::array<double, n> partials;
  hn::StoreU(total, Tag<double>(), partials.data());
  return fold_one_by_one<merge>(partials.data(), n);
}

/// Takes `Rows` rows of x, which are `stride` apart, into `totals` [size].
template <Fold F, int64_t Rows, class Total, class T>
HWY_INLINE void fold_into(Total* totals, int64_t size, const T* x, int64_t stride) {
  for (auto block : Blocks<Total>(size)) {
    Vec<Total> total = block.load(totals);
    for (int64_t row = 0; row < Rows; ++row) total = fold_in<F>(total, block.load(x + row * stride));
    block.store(totals, total);
  }
}

template <Fold F, class T>
HWY_INLINE void fold_columns_of(const FoldedMatrix x, double* results) {
  using Total = std::conditional_t<F == Fold::max || F == Fold::min, T, double>;
  const T* in = static_cast<const T*>(x.data);
  std::array<Total, most_folded_columns> totals;
  std::fill_n(totals.data(), x.columns, static_cast<Total>(identity_of(F)));
  int64_t row = 0;
  for (; row + 4 <= x.rows; row += 4) fold_into<F, 4>(totals.data(), x.columns, in + row * x.stride, x.stride);
  for (; row < x.rows; ++row) fold_into<F, 1>(totals.data(), x.columns, in + row * x.stride, x.stride);
  std::copy_n(totals.data(), x.columns, results);
}

/// Calls `f.operator()<F, T>()`.
template <class Body>
HWY_INLINE void with_fold(Fold fold, DType dtype, const Body& f) {
  with_float(dtype, [&]<class T>() {
    // clang-format off
    switch (fold) {
      case Fold::sum:            return f.template operator()<Fold::sum, T>();
      case Fold::sum_of_sizes:   return f.template operator()<Fold::sum_of_sizes, T>();
      case Fold::sum_of_squares: return f.template operator()<Fold::sum_of_squares, T>();
      case Fold::product:        return f.template operator()<Fold::product, T>();
      case Fold::max:            return f.template operator()<Fold::max, T>();
      case Fold::min:            return f.template operator()<Fold::min, T>();
    }
    // clang-format on
  });
}

void fold_each_row(Fold fold, const FoldedMatrix& matrix, double* results) {
  with_fold(fold, matrix.dtype, [x = matrix, results]<Fold F, class T>() {
    const T* in = static_cast<const T*>(x.data);
    for (int64_t row = 0; row < x.rows; ++row) results[row] = fold_row<F>(in + row * x.stride, x.columns);
  });
}

void fold_each_column(Fold fold, const FoldedMatrix& matrix, double* results) {
  with_fold(fold, matrix.dtype, [&]<Fold F, class T>() { fold_columns_of<F, T>(matrix, results); });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(fold_each_row);
void fold_each_row(Fold fold, const FoldedMatrix& x, double* results) {
  REEL_DISPATCH(fold_each_row)(fold, x, results);
}

HWY_EXPORT(fold_each_column);
void fold_each_column(Fold fold, const FoldedMatrix& x, double* results) {
  REEL_DISPATCH(fold_each_column)(fold, x, results);
}

}  // namespace reel::kernels
#endif
