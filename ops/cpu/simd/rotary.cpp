#include <reel/core/creation.h>
#include <reel/ops/cpu/rotary.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/rotary.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/rows.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

void rotate_rows(const Tensor& input, const Tensor& cosines, const Tensor& sines, const Tensor& output) {
  const int64_t width = input.size(-1);
  const int64_t pairs = cosines.size(-1);
  const int64_t period = cosines.numel() / pairs;
  with_float(input.dtype(), [&]<class T>() {
    const T* in = input.data<T>();
    const T* all_cosines = cosines.data<T>();
    const T* all_sines = sines.data<T>();
    each_row(input, 2, [=, out = writable<T>(output)](int64_t row) {
      const int64_t angles = row % period * pairs;
      for (auto block : Blocks<T>(pairs)) {
        const Vec<T> cosine = block.load(all_cosines + angles);
        const Vec<T> sine = block.load(all_sines + angles);
        for (int64_t head = row * width; head < (row + 1) * width; head += 2 * pairs) {
          const Vec<T> a = block.load(in + head);
          const Vec<T> b = block.load(in + head + pairs);
          block.store(out + head, a * cosine - b * sine);
          block.store(out + head + pairs, b * cosine + a * sine);
        }
      }
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(rotate_rows);
Tensor rotate_halves(const Tensor& x, const Tensor& cosines, const Tensor& sines) {
  Tensor y = empty(x.shape(), x.type());
  REEL_DISPATCH(rotate_rows)(dense(x), dense(cosines), dense(sines), y);
  return y;
}

}  // namespace reel::kernels
#endif
