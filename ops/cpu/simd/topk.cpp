#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/ops/cpu/topk.h>

#include <cmath>
#include <numeric>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/topk.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/rows.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// A value that at least k elements exceed: just under the kth greatest of the maxima of some groups of them. Few
/// others exceed it too.
template <class T>
T below_the_top(const T* x, int64_t n, int64_t k) {
  if constexpr (std::is_floating_point_v<T>) {
    constexpr int64_t vectors = 4;
    constexpr int64_t groups = vectors * lanes<T>;
    constexpr int64_t smallest_group = 16;
    if (k == 1 || k > groups || n < smallest_group * groups) return -infinity<T>;
    std::array<Vec<T>, vectors> best;
    best.fill(splat<T>(-infinity<T>));
    for (int64_t at = 0; at + groups <= n; at += groups) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < vectors; ++v) {
        const Vec<T> next = hn::LoadU(Tag<T>(), x + at + v * lanes<T>);
        best[v] = hn::IfThenElse(next > best[v], next, best[v]);  // which passes over a NaN
      }
    }
    std::array<T, groups> maxima;
    for (int64_t v = 0; v < vectors; ++v) hn::StoreU(best[v], Tag<T>(), &maxima[v * lanes<T>]);
    std::nth_element(maxima.begin(), maxima.end() - k, maxima.end());
    const T kth = maxima[groups - k];
    // Not the very next value, which near 0 is a subnormal that a caller's mode may flush.
    if (!std::isfinite(kth)) return -infinity<T>;
    return kth - std::max(std::abs(kth) * 2 * std::numeric_limits<T>::epsilon(), std::numeric_limits<T>::min());
  } else {
    return std::numeric_limits<T>::lowest();
  }
}

/// Keeps a heap with the worst of the best k on top. Most blocks hold nothing better, and cost one comparison.
template <class T>
void top_of_row(const T* x, int64_t n, int64_t* best, int64_t k) {
  const auto better = [x](int64_t i, int64_t j) {
    if (std::isnan(x[i]) != std::isnan(x[j])) return std::isnan(x[i]);
    return x[i] > x[j] || (!(x[i] < x[j]) && i < j);
  };
  if (k == 1 && n < 4 * lanes<T>) {  // a short row would spend its time on the heap
    int64_t leader = 0;
    T bar = x[0];
    for (int64_t i = 1; i < n && !std::isnan(bar); ++i) {
      leader = x[i] <= bar ? leader : i;
      bar = x[leader];
    }
    *best = leader;
    return;
  }
  std::iota(best, best + k, 0);
  std::make_heap(best, best + k, better);
  const T lowest_bar = below_the_top(x, n, k);
  T bar = std::max(x[best[0]], lowest_bar);
  for (auto block : Blocks<T>(n - k)) {
    if constexpr (std::is_floating_point_v<T>) {
      if (hn::AllTrue(Tag<T>(), block.load(x + k, -infinity<T>) <= hn::Set(Tag<T>(), bar))) continue;
    }
    for (int64_t i = k + block.at; i < k + block.at + block.count; ++i) {
      if (x[i] <= bar || !better(i, best[0])) continue;
      std::pop_heap(best, best + k, better);
      best[k - 1] = i;
      std::push_heap(best, best + k, better);
      bar = std::max(x[best[0]], lowest_bar);
    }
  }
  std::sort_heap(best, best + k, better);
}

template <class T>
void top_of_rows(const Tensor& x, const Tensor& y) {
  const int64_t n = x.size(-1);
  const int64_t k = y.size(-1);
  const T* in = x.data<T>();
  auto* out = writable<int64_t>(y);
  parallel_for(k == 0 ? 0 : y.numel() / k, n, [=](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) top_of_row(in + row * n, n, out + row * k, k);
  });
}

void top_indices(const Tensor& x, const Tensor& y) {
  if (!is_floating(x.dtype())) return top_of_rows<int64_t>(dense(x, DType::i64), y);
  with_float(x.dtype(), [&]<class T>() { top_of_rows<T>(dense(x), y); });
}

void top_log_softmax(const Tensor& input, const Tensor& values, const Tensor& indices) {
  with_float(input.dtype(), [&]<class T>() {
    T* log_probs = writable<T>(values);
    each_row(input, 4, [&, n = input.size(-1), k = values.size(-1), out = writable<int64_t>(indices)](int64_t row) {
      const T* x = input.data<T>() + row * n;
      int64_t* best = out + row * k;
      top_of_row(x, n, best, k);
      const T shift = x[best[0]] == -infinity<T> ? 0 : x[best[0]];
      const double total = sum_over<T>(n, [=](Block<T> block) { return shifted_exp(block, x, shift); });
      const auto log_total = static_cast<T>(std::log(nonzero(total)));
      for (int64_t i = 0; i < k; ++i) log_probs[row * k + i] = x[best[i]] - shift - log_total;
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(top_indices);
Tensor top_indices(const Tensor& x, int64_t k) {
  Tensor y = empty(resized(x.shape(), x.dim() - 1, k), {DType::i64, x.device()});
  REEL_DISPATCH(top_indices)(x, y);
  return y;
}

HWY_EXPORT(top_log_softmax);
std::pair<Tensor, Tensor> top_log_softmax(const Tensor& x, int64_t k) {
  const Shape shape = resized(x.shape(), x.dim() - 1, k);
  const Tensor values = empty(shape, x.type());
  const Tensor indices = empty(shape, {DType::i64, x.device()});
  if (k > 0) REEL_DISPATCH(top_log_softmax)(dense(x), values, indices);
  return {values, indices};
}

}  // namespace reel::kernels
#endif
