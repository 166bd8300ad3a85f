#include <reel/ops/cpu/dots.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/dots.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

template <int64_t Columns, class T>
HWY_INLINE void dots_of_columns(const Product<T>& p, int64_t first) {
  const T* b = p.b.at(0, first);
  const int64_t stride = p.b.column_stride();
  for (int64_t row = 0; row < p.m; ++row) {
    const T* a = p.a.at(row, 0);
    std::array<Vec<T>, Columns> sums{};
    for (Vec<T>& sum : sums) sum = splat<T>(0);
    for (auto block : Blocks<T>(p.k)) {
      const Vec<T> left = block.load(a);
#pragma GCC unroll 4
      for (int64_t i = 0; i < Columns; ++i) sums[i] = hn::MulAdd(left, block.load(b + i * stride), sums[i]);
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < Columns; ++i) {
      *p.c.at(row, first + i) = sum_of_lanes<T>(sums[i]) + (p.start.data ? *p.start.at(row, first + i) : 0);
    }
  }
}

template <class T>
void dots(const Product<T> p) {
  int64_t column = 0;
  for (; column + 4 <= p.n; column += 4) dots_of_columns<4>(p, column);
  for (; column < p.n; ++column) dots_of_columns<1>(p, column);
}

void f32_dots(const Product<float>& p) { dots(p); }
void f64_dots(const Product<double>& p) { dots(p); }

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(f32_dots);
void multiply_by_dots(const Product<float>& p) { REEL_DISPATCH(f32_dots)(p); }

HWY_EXPORT(f64_dots);
void multiply_by_dots(const Product<double>& p) { REEL_DISPATCH(f64_dots)(p); }

}  // namespace reel::kernels
#endif
