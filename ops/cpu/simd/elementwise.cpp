#include <reel/core/cpu/basic.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/cpu/scalar_math.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/elementwise.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/special_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// For a function of special_math.h, which computes in `Lane`. It takes f32 alone: in f64, every element is mended.
template <class T, class Lane, class Op, class F>
HWY_INLINE void map_usual(const Run run, Op op, const F f) {
  if constexpr (std::is_same_v<T, float>) {
    Vec<Lane> poison = splat<Lane>(0);
    for (auto block : Blocks<Lane>(run.size)) {
      const Vec<Lane> y = apply<Lane, float>(f, run, block);
      block.store(run.out<float>(), y);
      poison = vec::keep_nan(y, poison);
    }
    if (hn::AllFalse(Tag<Lane>(), hn::IsNaN(poison))) return;
  } else {
    map<T>(run, [](Vec<T>) { return splat<T>(std::numeric_limits<T>::quiet_NaN()); });
  }
  mend(run, dtype_of<T>, op);
}

/// Halves go to the even neighbour. From 1 / epsilon on, every number is whole.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V rounded(V x) {
  const V whole = splat<T>(1 / std::numeric_limits<T>::epsilon());
  const V size = hn::Abs(x);
  return hn::IfThenElse(size < whole, hn::CopySignToAbs(size + whole - whole, x), x);
}

// clang-format off
void unary_run(const Run& run, DType dtype, Unary op) {
  with_float(dtype, [&]<class T>() {
    using V = Vec<T>;
    using F = Vec<float>;
    using D = Vec<double>;
    switch (op) {
      case Unary::sign:    return map<T>(run, [](V x) { return vec::sign(x); });
      case Unary::floor:   return map<T>(run, [](V x) { return hn::Floor(x); });
      case Unary::ceil:    return map<T>(run, [](V x) { return hn::Ceil(x); });
      case Unary::round:   return map<T>(run, [](V x) { return rounded(x); });
      case Unary::sqrt:    return map<T>(run, [](V x) { return hn::Sqrt(x); });
      case Unary::rsqrt:   return map<T>(run, [](V x) { return splat<T>(1) / hn::Sqrt(x); });
      case Unary::exp:     return map<T>(run, [](V x) { return vec::exp(x); });
      case Unary::log:     return map<T>(run, [](V x) { return vec::log(x); });
      case Unary::log1p:   return map<T>(run, [](V x) { return vec::log1p(x); });
      case Unary::erf:     return map<T>(run, [](V x) { return vec::erf(x); });
      case Unary::expm1:   return map_usual<T, float>(run, op, [](F x) { return usual::expm1(x); });
      case Unary::sin:     return map_usual<T, float>(run, op, [](F x) { return usual::sin(x); });
      case Unary::cos:     return map_usual<T, float>(run, op, [](F x) { return usual::cos(x); });
      case Unary::tan:     return map_usual<T, float>(run, op, [](F x) { return usual::sin(x) / usual::cos(x); });
      case Unary::asin:    return map_usual<T, float>(run, op, [](F x) { return usual::asin(x); });
      case Unary::acos:    return map_usual<T, float>(run, op, [](F x) { return usual::acos(x); });
      case Unary::atan:    return map_usual<T, float>(run, op, [](F x) { return usual::atan(x); });
      case Unary::lgamma:  return map_usual<T, double>(run, op, [](D x) { return usual::lgamma(x); });
      case Unary::digamma: return map_usual<T, double>(run, op, [](D x) { return usual::digamma(x); });
    }
  });
}

void binary_run(const Run& run, DType dtype, Binary op) {
  if (dtype == DType::i64) {
    using U = Vec<uint64_t>;  // which wraps around
    if (op == Binary::add) return map<uint64_t>(run, [](U a, U b) { return a + b; });
    if (op == Binary::subtract) return map<uint64_t>(run, [](U a, U b) { return a - b; });
    return integer_binary(run, op);
  }
  with_float(dtype, [&]<class T>() {
    using V = Vec<T>;
    using F = Vec<float>;
    using D = Vec<double>;
    switch (op) {
      case Binary::add:          return map<T>(run, [](V a, V b) { return a + b; });
      case Binary::subtract:     return map<T>(run, [](V a, V b) { return a - b; });
      case Binary::multiply:     return map<T>(run, [](V a, V b) { return a * b; });
      case Binary::maximum:      return map<T>(run, [](V a, V b) { return vec::max(a, b); });
      case Binary::minimum:      return map<T>(run, [](V a, V b) { return vec::min(a, b); });
      case Binary::divide:       return map<T>(run, [](V a, V b) { return a / b; });
      case Binary::leak:         return map<T>(run, [](V a, V b) { return hn::IfThenElse(a > splat<T>(0), a, a * b); });
      case Binary::pow:          return map_usual<T, double>(run, op, [](D a, D b) { return usual::pow(a, b); });
      case Binary::remainder:    return map_usual<T, double>(run, op, [](D a, D b) { return usual::remainder(a, b); });
      case Binary::floor_divide: return map_usual<T, double>(run, op, [](D a, D b) { return usual::floor_divide(a, b); });
      case Binary::atan2:        return map_usual<T, float>(run, op, [](F a, F b) { return usual::atan2(a, b); });
    }
  });
}
// clang-format on

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(unary_run);
Tensor unary(Unary op, const Tensor& x) {
  const DType dtype = x.dtype();
  const int64_t cost = op < Unary::sqrt ? 1 : 4;
  Tensor y = empty_beside(x.shape(), x.type(), {x});
  for_each_vector_run(y, {x}, cost, [=](const Run& run) { REEL_DISPATCH(unary_run)(run, dtype, op); });
  return y;
}

HWY_EXPORT(binary_run);
Tensor binary(Binary op, const Tensor& a, const Tensor& b, const Shape& shape) {
  const DType dtype = a.dtype();
  const int64_t cost = op < Binary::pow ? 1 : 16;
  Tensor y = empty_beside(shape, a.type(), {a, b});
  for_each_vector_run(y, {a, b}, cost, [=](const Run& run) { REEL_DISPATCH(binary_run)(run, dtype, op); });
  return y;
}

}  // namespace reel::kernels
#endif
