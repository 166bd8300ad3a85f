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

/// The means over a row of the vectors that `terms(block)` gives in an array.
template <size_t N, class Terms>
HWY_INLINE std::array<double, N> means_over(int64_t n, const Terms& terms) {
  constexpr int64_t size = lanes<double>;
  std::array<Vec<double>, N> even;  // two sets of sums, so that no addition waits for the one before
  even.fill(splat<double>(0));
  std::array<Vec<double>, N> odd = even;
  int64_t at = 0;
  for (; at + 2 * size <= n; at += 2 * size) {
    const auto first = terms(Block<double>{at, size});
    const auto second = terms(Block<double>{at + size, size});
#pragma GCC unroll 4
    for (size_t k = 0; k < N; ++k) {
      even[k] = even[k] + first[k];
      odd[k] = odd[k] + second[k];
    }
  }
  for (auto block : Blocks<double>(n - at)) {
    const auto rest = terms(Block<double>{at + block.at, block.count});
#pragma GCC unroll 4
    for (size_t k = 0; k < N; ++k) {
      even[k] = even[k] + hn::IfThenElseZero(hn::FirstN(Tag<double>(), block.count), rest[k]);
    }
  }
  const double share = 1 / static_cast<double>(n);
  std::array<double, N> means{};
#pragma GCC unroll 4
  for (size_t k = 0; k < N; ++k) means[k] = share * sum_of_lanes<double>(even[k] + odd[k]);
  return means;
}

/// A row with its moments. They take one pass: about its first element, a sum of squares loses few digits to the mean.
template <class T>
struct Standardized {
  const T* x;
  Standardization how;
  double pivot = how.centres ? x[0] : 0;
  double shift = 0;  ///< from the pivot to the mean
  double scale = 1;

  HWY_INLINE Vec<double> from_pivot(Block<double> block) const { return block.load(x) - splat<double>(pivot); }

  /// From the means of `from_pivot` and of its square.
  HWY_INLINE void set_moments(double mean, double mean_square) {
    shift = how.centres ? mean : 0;
    scale = 1 / std::sqrt(std::max(mean_square - shift * shift, 0.0) + how.eps);
  }

  HWY_INLINE Vec<double> at(Block<double> block) const {
    return (from_pivot(block) - splat<double>(shift)) * splat<double>(scale);
  }
};

template <class T>
const T* data_or_null(const Tensor& x) {
  return x.defined() ? x.data<T>() : nullptr;
}

/// Computes in `Lane`.
template <class Lane, class T>
void write_row(const Standardized<T>& y, const T* weight, const T* bias, int64_t n, T* out) {
  const auto centre = static_cast<Lane>(y.pivot + y.shift);
  const Vec<Lane> scale = splat<Lane>(y.scale);
  const Vec<Lane> lost = splat<Lane>((centre - y.pivot - y.shift) * y.scale);  // by rounding the mean
  each_overlapping_block<Lane>(n, [=, x = y.x](Block<Lane> block) REEL_INLINE {
    Vec<Lane> v = hn::MulAdd(block.load(x) - splat<Lane>(centre), scale, lost);
    if (weight) v = v * block.load(weight);
    block.store(out, bias ? v + block.load(bias) : v);
  });
}

void standardize(const Tensor& input, const Tensor& weights, const Tensor& biases, Standardization how,
                 const Tensor& output) {
  with_float(input.dtype(), [&]<class T>() {
    const T* x = input.data<T>();
    const T* weight = data_or_null<T>(weights);
    const T* bias = data_or_null<T>(biases);
    each_row(input, 6, [=, n = input.size(-1), out = writable<T>(output)](int64_t row) {
      Standardized<T> y{x + row * n, how};
      const auto [mean, mean_square] = means_over<2>(n, [&](Block<double> block) REEL_INLINE {
        const Vec<double> d = y.from_pivot(block);
        return std::array{d, d * d};
      });
      y.set_moments(mean, mean_square);
      // Once x is centred, its own type is accurate enough, unless the row's spread is near that type's limits.
      constexpr double widest_scale = 1e30;
      const bool is_moderate = y.scale < widest_scale && y.scale > 1 / widest_scale;
      (is_moderate ? write_row<T, T> : write_row<double, T>)(y, weight, bias, n, out + row * n);
    });
  });
}

/// With u = weight g, dx = scale (u - mean(u) - y mean(u y)). The two sums may be null.
template <class T>
HWY_INLINE void row_gradient(const T* g, Standardized<T> y, const T* weight, int64_t n, T* dx, T* weight_sum,
                             T* bias_sum) {
  const auto weighted = [=](Block<double> block)
                            REEL_INLINE { return weight ? block.load(g) * block.load(weight) : block.load(g); };
  const auto [mean, mean_square, mean_u, mean_ud] = means_over<4>(n, [&](Block<double> block) REEL_INLINE {
    const Vec<double> d = y.from_pivot(block);
    const Vec<double> u = weighted(block);
    return std::array{d, d * d, u, u * d};
  });
  y.set_moments(mean, mean_square);
  const auto centre = splat<double>(y.how.centres ? mean_u : 0);
  const auto mean_uy = splat<double>((mean_ud - (y.how.centres ? mean_u * y.shift : 0)) * y.scale);
  for (auto block : Blocks<double>(n)) {
    const Vec<double> upstream = block.load(g);
    const Vec<double> standard = y.at(block);
    block.store(dx, splat<double>(y.scale) * (weighted(block) - centre - standard * mean_uy));
    if (!weight_sum) continue;
    block.store(weight_sum, hn::MulAdd(upstream, standard, block.load(weight_sum)));
    block.store(bias_sum, upstream + block.load(bias_sum));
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
      for (int64_t part = begin; part < end; ++part) {
        T* weight_sum = d_weight ? d_weight + part * n : nullptr;
        T* bias_sum = d_weight ? d_bias + part * n : nullptr;
        for (int64_t row = part * group; row < std::min((part + 1) * group, rows); ++row) {
          row_gradient<T>(g + row * n, {x + row * n, how}, weight, n, dx + row * n, weight_sum, bias_sum);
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
