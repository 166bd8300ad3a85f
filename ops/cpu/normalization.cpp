#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/normalization.h>

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/normalization.cpp"
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/rows.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

template <class Term>
HWY_INLINE double mean_over(int64_t n, const Term& term) {
  return sum_over<double>(n, term) / static_cast<double>(n);
}

/// A row with its moments.
template <class T>
struct Standardized {
  const T* x;
  double mean = 0;
  double scale = 1;

  HWY_INLINE Standardized(const T* row, int64_t n, double eps) : x(row) {
    mean = mean_over(n, [&](Block<double> block) { return block.load(x); });
    scale = 1 / std::sqrt(mean_over(n, [&](Block<double> block) { return at(block) * at(block); }) + eps);
  }

  HWY_INLINE Vec<double> at(Block<double> block) const {
    return (block.load(x) - splat<double>(mean)) * splat<double>(scale);
  }
};

void standardize(const Tensor& input, double eps, const Tensor& output) {
  with_float(input.dtype(), [&]<class T>() {
    each_row(input, 6, [&, n = input.size(-1), out = output.mutable_data<T>()](int64_t row) {
      const Standardized<T> y(input.data<T>() + row * n, n, eps);
      for (auto block : Blocks<double>(n)) block.store(out + row * n, y.at(block));
    });
  });
}

void standardize_gradient(const Tensor& upstream, const Tensor& input, double eps, const Tensor& output) {
  with_float(input.dtype(), [&]<class T>() {
    each_row(input, 10, [&, n = input.size(-1), out = output.mutable_data<T>()](int64_t row) {
      const Standardized<T> y(input.data<T>() + row * n, n, eps);
      const T* g = upstream.data<T>() + row * n;
      const auto mean_g = splat<double>(mean_over(n, [&](Block<double> block) { return block.load(g); }));
      const auto mean_gy =
          splat<double>(mean_over(n, [&](Block<double> block) { return block.load(g) * y.at(block); }));
      for (auto block : Blocks<double>(n)) {
        block.store(out + row * n, splat<double>(y.scale) * (block.load(g) - mean_g - y.at(block) * mean_gy));
      }
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(standardize);
Tensor standardize(const Tensor& x, double eps) {
  Tensor y = empty(x.shape(), x.type());
  REEL_DISPATCH(standardize)(dense(x), eps, y);
  return y;
}

HWY_EXPORT(standardize_gradient);
Tensor standardize_gradient(const Tensor& g, const Tensor& x, double eps) {
  Tensor dx = empty(x.shape(), x.type());
  REEL_DISPATCH(standardize_gradient)(dense(g), dense(x), eps, dx);
  return dx;
}

}  // namespace reel::kernels
#endif
