#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/resample.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/resample.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// x [sources, width] -> y [results, width]
template <class T>
void resample_rows_of(const Resampling& map, const T* x, int64_t width, T* y) {
  const Resampling::Term* first = map.terms.data();
  for (const int64_t end : map.ends) {
    const Resampling::Term* last = map.terms.data() + end;
    if (first == last) std::fill_n(y, width, 0);
    for (const Resampling::Term* term = first; term < last; term += 2) {  // two at a time, to halve the passes over y
      const bool is_pair = term + 1 < last;
      const bool is_first = term == first;
      const Vec<T> weight = splat<T>(term->weight);
      const Vec<T> next_weight = splat<T>(term[is_pair].weight);
      const T* source = x + term->source * width;
      const T* next_source = x + term[is_pair].source * width;
      each_block<T>(width, [=](Block<T> block) REEL_INLINE {
        Vec<T> sum = weight * block.load(source);
        if (is_pair) sum = hn::MulAdd(next_weight, block.load(next_source), sum);
        block.store(y, is_first ? sum : sum + block.load(y));
      });
    }
    first = last;
    y += width;
  }
}

void resample_rows(const Resampling& map, DType dtype, const void* x, int64_t width, void* y) {
  with_float(dtype, [&]<class T>() { resample_rows_of(map, static_cast<const T*>(x), width, static_cast<T*>(y)); });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(resample_rows);

bool has_channels_last(const Tensor& x) {
  constexpr int64_t fewest_channels = 8;  // to fill a vector
  return !x.is_contiguous() && x.size(1) >= fewest_channels && view::permuted(x, {0, 2, 3, 1}).is_contiguous();
}

Tensor resample(const Resampling& map, const Tensor& x, int64_t dim) {
  if (has_channels_last(x)) {
    return view::permuted(resample(map, view::permuted(x, {0, 2, 3, 1}), dim - 1), {0, 3, 1, 2});
  }
  const Tensor values = dense(x);
  const Around at(x.shape(), dim);
  const DType dtype = x.dtype();
  const int64_t size = element_size(dtype);
  const int64_t cost = map.sources + map.results() + std::ssize(map.terms);
  Tensor y = empty(resized(x.shape(), dim, map.results()), x.type());
  const std::byte* in = detail::Access::bytes(values);
  std::byte* out = detail::Access::mutable_bytes(y);
  if (at.inner != 1) {
    parallel_for(at.outer, cost * at.inner, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t step = i * at.inner * size;
        REEL_DISPATCH(resample_rows)(map, dtype, in + step * map.sources, at.inner, out + step * map.results());
      }
    });
    return y;
  }

  // Along the last dimension, some lines at a time are turned into columns, and back.
  constexpr int64_t lines = 64;
  parallel_for((at.outer + lines - 1) / lines, cost * lines, [&](int64_t begin, int64_t end) {
    const Tensor room = empty({map.sources + map.results(), std::min(lines, at.outer)}, dtype);
    std::byte* sources = detail::Access::mutable_bytes(room);
    for (int64_t first = begin * lines; first < end * lines; first += lines) {
      const int64_t count = std::min(lines, at.outer - first);
      std::byte* results = sources + map.sources * count * size;
      const Patch from = Patch::of(in + first * map.sources * size, 1, map.sources);
      const Patch to = Patch::of(out + first * map.results() * size, map.results(), 1);
      copy_patch(from, Patch::of(sources, count, 1), map.sources, count, size);
      REEL_DISPATCH(resample_rows)(map, dtype, sources, count, results);
      copy_patch(Patch::of(results, 1, count), to, count, map.results(), size);
    }
  });
  return y;
}

}  // namespace reel::kernels
#endif
