#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/ops/cpu/topk.h>

#include <cmath>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/topk.cpp"
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// Keeps a heap with the worst of the best k on top. Most blocks hold nothing better, and cost one comparison.
template <class T>
void top_of_row(const T* x, int64_t n, int64_t* best, int64_t k) {
  const auto better = [x](int64_t i, int64_t j) {
    if (std::isnan(x[i]) != std::isnan(x[j])) return std::isnan(x[i]);
    return x[i] > x[j] || (!(x[i] < x[j]) && i < j);
  };
  std::iota(best, best + k, 0);
  std::make_heap(best, best + k, better);
  for (auto block : Blocks<T>(n - k)) {
    if constexpr (std::is_floating_point_v<T>) {
      if (hn::AllTrue(Tag<T>(), block.load(x + k, -infinity<T>) <= hn::Set(Tag<T>(), x[best[0]]))) continue;
    }
    for (int64_t i = k + block.at; i < k + block.at + block.count; ++i) {
      if (!better(i, best[0])) continue;
      std::pop_heap(best, best + k, better);
      best[k - 1] = i;
      std::push_heap(best, best + k, better);
    }
  }
  std::sort_heap(best, best + k, better);
}

template <class T>
void top_of_rows(const Tensor& x, const Tensor& y) {
  const int64_t n = x.size(-1), k = y.size(-1);
  parallel_for(k == 0 ? 0 : y.numel() / k, n,
               [=, in = x.data<T>(), out = y.mutable_data<int64_t>()](int64_t begin, int64_t end) {
                 for (int64_t row = begin; row < end; ++row) top_of_row(in + row * n, n, out + row * k, k);
               });
}

void top_indices(const Tensor& x, const Tensor& y) {
  if (!is_floating(x.dtype())) return top_of_rows<int64_t>(dense(x, DType::i64), y);
  with_float(x.dtype(), [&]<class T>() { top_of_rows<T>(dense(x), y); });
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

}  // namespace reel::kernels
#endif
