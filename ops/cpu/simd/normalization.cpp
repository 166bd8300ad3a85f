#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/normalization.h>

#include <cmath>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/normalization.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/rows.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// In four sums, so that no addition waits for the one before.
template <class Term>
HWY_INLINE double mean_over(int64_t n, const Term& term) {
  constexpr int64_t size = lanes<double>;
  std::array<Vec<double>, 4> sums{};
  sums.fill(splat<double>(0));
  int64_t at = 0;
  for (; at + 4 * size <= n; at += 4 * size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < 4; ++i) sums[i] = sums[i] + term(Block<double>{at + i * size, size});
  }
  const double rest = sum_over<double>(n - at, [&](Block<double> block) {
    return term(Block<double>{at + block.at, block.count});
  });
  return (sum_of_lanes<double>(sums[0] + sums[1] + sums[2] + sums[3]) + rest) / static_cast<double>(n);
}

/// A row with its moments.
template <class T>
struct Standardized {
  const T* x;
  double mean = 0;
  double scale = 1;

  HWY_INLINE Standardized(const T* row, int64_t n, Standardization how) : x(row) {
    if (how.centres) mean = mean_over(n, [&](Block<double> block) { return block.load(x); });
    scale = 1 / std::sqrt(mean_over(n, [&](Block<double> block) { return at(block) * at(block); }) + how.eps);
  }

  HWY_INLINE Vec<double> at(Block<double> block) const {
    return (block.load(x) - splat<double>(mean)) * splat<double>(scale);
  }
};

template <class T>
const T* data_or_null(const Tensor& x) {
  return x.defined() ? x.data<T>() : nullptr;
}

void standardize(const Tensor& input, const Tensor& weights, const Tensor& biases, Standardization how,
                 const Tensor& output) {
  with_float(input.dtype(), [&]<class T>() {
    const T* x = input.data<T>();
    const T* weight = data_or_null<T>(weights);
    const T* bias = data_or_null<T>(biases);
    each_row(input, 6, [=, n = input.size(-1), out = writable<T>(output)](int64_t row) {
      const Standardized<T> y(x + row * n, n, how);
      for (auto block : Blocks<double>(n)) {
        const Vec<double> scaled = weight ? y.at(block) * block.load(weight) : y.at(block);
        block.store(out + row * n, bias ? scaled + block.load(bias) : scaled);
      }
    });
  });
}

template <class T>
HWY_INLINE void row_gradient(const T* g, const Standardized<T> y, const T* weight, int64_t n, bool centres, T* dx) {
  const auto weighted = [=](Block<double> block) {
    return weight ? block.load(g) * block.load(weight) : block.load(g);
  };
  const auto mean_g = splat<double>(centres ? mean_over(n, weighted) : 0);
  const auto mean_gy = splat<double>(mean_over(n, [&](Block<double> block) { return weighted(block) * y.at(block); }));
  for (auto block : Blocks<double>(n)) {
    block.store(dx, splat<double>(y.scale) * (weighted(block) - mean_g - y.at(block) * mean_gy));
  }
}

/// Each `group` of rows adds up its own share of the weight's and the bias's gradients.
void standardize_gradient(const Tensor& upstream, const Tensor& input, const Tensor& weights, Standardization how,
                          int64_t group, const StandardizeGradients& d) {
  with_float(input.dtype(), [&]<class T>() {
    const int64_t n = input.size(-1);
    const int64_t rows = input.numel() / n;
    const T* g = upstream.data<T>();
    const T* x = input.data<T>();
    const T* weight = data_or_null<T>(weights);
    T* dx = writable<T>(d.x);
    T* d_weight = nullptr;
    T* d_bias = nullptr;
    if (d.weight.defined()) {
      d_weight = writable<T>(d.weight);
      d_bias = writable<T>(d.bias);
    }
    parallel_for((rows + group - 1) / group, 12 * group * n, [=](int64_t begin, int64_t end) {
      for (int64_t row = begin * group; row < std::min(end * group, rows); ++row) {
        const Standardized<T> y(x + row * n, n, how);
        row_gradient(g + row * n, y, weight, n, how.centres, dx + row * n);
        if (!d_weight) continue;
        T* weight_sum = d_weight + row / group * n;
        T* bias_sum = d_bias + row / group * n;
        for (auto block : Blocks<double>(n)) {
          block.store(weight_sum, hn::MulAdd(block.load(g + row * n), y.at(block), block.load(weight_sum)));
          block.store(bias_sum, block.load(g + row * n) + block.load(bias_sum));
        }
      }
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {
namespace {

Tensor dense_or_none(const Tensor& x) { return x.defined() ? dense(x) : x; }

}  // namespace

HWY_EXPORT(standardize);
Tensor standardize(const Tensor& x, const Tensor& weight, const Tensor& bias, Standardization how) {
  Tensor y = empty(x.shape(), x.type());
  REEL_DISPATCH(standardize)(dense(x), dense_or_none(weight), dense_or_none(bias), how, y);
  return y;
}

HWY_EXPORT(standardize_gradient);
StandardizeGradients standardize_gradient(const Tensor& g, const Tensor& x, const Tensor& weight, Standardization how,
                                          bool affine) {
  const int64_t n = x.size(-1);
  const int64_t rows = n == 0 ? 0 : x.numel() / n;
  const int64_t group = affine ? 32 : 1;
  StandardizeGradients d{empty(x.shape(), x.type())};
  if (affine) {
    d.weight = zeros({(rows + group - 1) / group, n}, x.type());
    d.bias = zeros_like(d.weight);
  }
  if (rows > 0) REEL_DISPATCH(standardize_gradient)(dense(g), dense(x), dense_or_none(weight), how, group, d);
  return d;
}

}  // namespace reel::kernels
#endif
