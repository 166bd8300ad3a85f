#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/ops/cpu/column_softmax.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/column_softmax.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

template <class T>
using PerColumn = std::array<T, ColumnStrip::widest>;

template <class T>
void softmax_of_columns(const ColumnStrip s) {
  const T* x = static_cast<const T*>(s.first);
  T* y = static_cast<T*>(s.out);
  const Vec<T> zero = splat<T>(0);
  PerColumn<T> shifts;
  PerColumn<T> totals{};

  // Each column's maximum, or 0 for a column of -inf. A NaN shows later, in the sum.
  shifts.fill(-infinity<T>);
  for (int64_t at = 0; at < s.end(); at += s.stride) {
    for (auto b : Blocks<T>(s.columns)) b.store(shifts.data(), hn::Max(b.load(shifts.data()), b.load(x + at)));
  }
  std::replace(shifts.begin(), shifts.end(), -infinity<T>, T{0});

  for (int64_t at = 0; at < s.end(); at += s.stride) {
    for (auto b : Blocks<T>(s.columns)) {
      const Vec<T> shifted = b.load(x + at) - b.load(shifts.data());
      const Vec<T> e = vec::exact_exp_nonpositive(shifted);
      b.store(y + at, s.is_log ? shifted : e);
      b.store(totals.data(), b.load(totals.data()) + e);
    }
  }

  for (auto b : Blocks<T>(s.columns)) {
    const Vec<T> sum = b.load(totals.data());
    const Vec<T> total = hn::IfThenElse(sum == zero, splat<T>(1), sum);
    b.store(totals.data(), s.is_log ? vec::log(total) : splat<T>(1) / total);
  }
  for (int64_t at = 0; at < s.end(); at += s.stride) {
    for (auto b : Blocks<T>(s.columns)) {
      b.store(y + at, s.is_log ? b.load(y + at) - b.load(totals.data()) : b.load(y + at) * b.load(totals.data()));
    }
  }
}

template <class T>
void softmax_gradient_of_columns(const ColumnStrip s) {
  const T* g = static_cast<const T*>(s.first);
  const T* y = static_cast<const T*>(s.second);
  T* dx = static_cast<T*>(s.out);
  const Vec<T> impossible = splat<T>(-infinity<T>);
  PerColumn<T> totals{};
  PerColumn<T> greatest;
  greatest.fill(-infinity<T>);
  for (int64_t at = 0; at < s.end(); at += s.stride) {
    for (auto b : Blocks<T>(s.columns)) {
      b.store(totals.data(), b.load(totals.data()) + (s.is_log ? b.load(g + at) : b.load(g + at) * b.load(y + at)));
      if (s.is_log) b.store(greatest.data(), vec::max(b.load(greatest.data()), b.load(y + at)));
    }
  }
  for (int64_t at = 0; at < s.end(); at += s.stride) {
    for (auto b : Blocks<T>(s.columns)) {
      const Vec<T> total = b.load(totals.data());
      if (s.is_log) {
        const Vec<T> slope = hn::NegMulAdd(vec::exact_exp_nonpositive(b.load(y + at)), total, b.load(g + at));
        b.store(dx + at, hn::IfThenZeroElse(b.load(greatest.data()) == impossible, slope));
      } else {
        b.store(dx + at, b.load(y + at) * (b.load(g + at) - total));
      }
    }
  }
}

void softmax_of_strip(const ColumnStrip& strip, DType dtype) {
  with_float(dtype, [&]<class T>() { (strip.second ? softmax_gradient_of_columns<T> : softmax_of_columns<T>)(strip); });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(softmax_of_strip);

namespace {

Tensor by_column_strips(const Tensor& first, const Tensor& second, int64_t dim, bool is_log) {
  const Around at(first.shape(), dim);
  const int64_t strips = (at.inner + ColumnStrip::widest - 1) / ColumnStrip::widest;
  Tensor y = empty(first.shape(), first.type());
  std::byte* out = detail::Access::mutable_bytes(y);
  parallel_for(at.outer * strips, 6 * at.size * at.inner / strips, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t left = i % strips * ColumnStrip::widest;
      const int64_t offset = (i / strips * at.size * at.inner + left) * element_size(y.dtype());
      const ColumnStrip strip{.first = detail::Access::bytes(first) + offset,
                              .second = second.defined() ? detail::Access::bytes(second) + offset : nullptr,
                              .out = out + offset,
                              .rows = at.size,
                              .columns = std::min(ColumnStrip::widest, at.inner - left),
                              .stride = at.inner,
                              .is_log = is_log};
      REEL_DISPATCH(softmax_of_strip)(strip, y.dtype());
    }
  });
  return y;
}

}  // namespace

bool suits_column_softmax(const Shape& shape, int64_t dim) {
  constexpr int64_t fewest_columns = 8;
  constexpr int64_t most_rows = 1024;
  const Around at(shape, dim);
  return at.inner >= fewest_columns && at.size <= most_rows;
}

Tensor column_softmax(const Tensor& x, int64_t dim, bool is_log) { return by_column_strips(dense(x), {}, dim, is_log); }

Tensor column_softmax_gradient(const Tensor& g, const Tensor& y, int64_t dim, bool is_log) {
  return by_column_strips(dense(g), dense(y), dim, is_log);
}

}  // namespace reel::kernels
#endif
