#include <reel/core/cpu/basic.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/core/cpu/simd/accumulate.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

void add_run(const Run& run, DType dtype) {
  with_float(dtype, [&]<class T>() { map<T>(run, [](Vec<T> u, Vec<T> v) { return u + v; }); });
}

void scale_run(const Run& run, DType dtype, double factor) {
  with_float(dtype, [&]<class T>() { map<T>(run, [factor](Vec<T> v) { return splat<T>(factor) * v; }); });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(add_run);
void add(const Tensor& a, const Tensor& b, const Tensor& out) {
  for_each_vector_run(out, {a, b}, 1, [dtype = out.dtype()](const Run& run) { REEL_DISPATCH(add_run)(run, dtype); });
}

HWY_EXPORT(scale_run);
void scale(const Tensor& x, double factor, const Tensor& out) {
  const DType dtype = out.dtype();
  for_each_vector_run(out, {x}, 1, [=](const Run& run) { REEL_DISPATCH(scale_run)(run, dtype, factor); });
}

}  // namespace reel::kernels
#endif
