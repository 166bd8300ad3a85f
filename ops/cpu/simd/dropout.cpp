#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/dropout.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/dropout.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

// Highway cannot multiply 64-bit lanes, so these are plain loops, which the compiler turns into each target's vectors.
HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// With a coin it fills `mask`, and otherwise reads it.
void drop(const Tensor& input, const Coin* coin, const Tensor& mask, double scale, const Tensor& output) {
  auto* drawn = coin ? reinterpret_cast<uint8_t*>(writable<bool>(mask)) : nullptr;
  const auto* kept = reinterpret_cast<const uint8_t*>(mask.data<bool>());
  with_float(input.dtype(), [&]<class T>() {
    const T* in = input.data<T>();
    T* out = writable<T>(output);
    parallel_for(input.numel(), coin ? 6 : 1, [&, in, out](int64_t begin, int64_t end) {
      if (coin) {
        const Coin toss = *coin;
        uint8_t* HWY_RESTRICT outcomes = drawn;
        for (int64_t i = begin; i < end; ++i) outcomes[i] = toss(i);
      }
      const auto factor = static_cast<T>(scale);
      for (int64_t i = begin; i < end; ++i) out[i] = in[i] * (factor * static_cast<T>(kept[i]));
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(drop);

Dropped dropout(const Tensor& x, Coin coin, double scale) {
  Dropped dropped{empty(x.shape(), x.type()), empty(x.shape(), {DType::boolean, x.device()})};
  REEL_DISPATCH(drop)(dense(x), &coin, dropped.kept, scale, dropped.y);
  return dropped;
}

Tensor dropout_again(const Tensor& x, const Tensor& kept, double scale) {
  Tensor y = empty(x.shape(), x.type());
  REEL_DISPATCH(drop)(dense(x), nullptr, kept, scale, y);
  return y;
}

}  // namespace reel::kernels
#endif
