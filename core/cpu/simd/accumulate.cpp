#include <reel/core/cpu/basic.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/core/cpu/simd/accumulate.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

void add(const Tensor& a, const Tensor& b, const Tensor& out) {
  with_float(out.dtype(), [&]<class T>() {
    for_each_row(out, {a, b}, 1, [](const Row row) {
      for (auto block : Blocks<T>(row.size)) {
        block.store(row.out<T>(), block.load(row.in<T>(0)) + block.load(row.in<T>(1)));
      }
    });
  });
}

void scale(const Tensor& x, double factor, const Tensor& out) {
  with_float(out.dtype(), [&]<class T>() {
    for_each_row(out, {x}, 1, [&](const Row row) {
      const auto by = splat<T>(factor);
      for (auto block : Blocks<T>(row.size)) block.store(row.out<T>(), by * block.load(row.in<T>(0)));
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(add);
void add(const Tensor& a, const Tensor& b, const Tensor& out) { REEL_DISPATCH(add)(a, b, out); }

HWY_EXPORT(scale);
void scale(const Tensor& x, double factor, const Tensor& out) { REEL_DISPATCH(scale)(x, factor, out); }

}  // namespace reel::kernels
#endif
