#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/cpu/scalar_math.h>

#include <cmath>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/elementwise.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

template <class T, class F>
void map(const Tensor& y, const Tensor& x, int64_t cost, F f) {
  for_each_row(y, {x}, cost, [f](const Row row) {
    for (auto block : Blocks<T>(row.size)) block.store(row.out<T>(), f(block.load(row.in<T>(0))));
  });
}

template <class T, class F>
void map(const Tensor& y, const Tensor& a, const Tensor& b, F f, int64_t cost = 1) {
  for_each_row(y, {a, b}, cost, [f](const Row row) {
    for (auto block : Blocks<T>(row.size)) {
      block.store(row.out<T>(), f(block.load(row.in<T>(0)), block.load(row.in<T>(1))));
    }
  });
}

/// A plain loop, which the compiler may still turn into this instruction set's vectors.
template <class T, class F>
void map_scalars(const Tensor& y, const Tensor& a, const Tensor& b, int64_t cost, F f) {
  for_each_row(y, {a, b}, cost, [f](const Row row) {
    for (int64_t i = 0; i < row.size; ++i) row.out<T>()[i] = static_cast<T>(f(row.in<T>(0)[i], row.in<T>(1)[i]));
  });
}

/// Of x times a distribution's cumulative function.
template <class Distribution, class V>
HWY_INLINE V gelu_slope(V x) {
  const Distribution at(x);
  return hn::MulAdd(x, at.density, at.cumulative);
}

// clang-format off
void unary(Unary op, const Tensor& x, const Tensor& y) {
  with_float(x.dtype(), [&]<class T>() {
    using V = Vec<T>;
    switch (op) {
      case Unary::abs:     return map<T>(y, x, 1, [](V v) { return hn::Abs(v); });
      case Unary::sqrt:    return map<T>(y, x, 2, [](V v) { return hn::Sqrt(v); });
      case Unary::exp:     return map<T>(y, x, 4, [](V v) { return vec::exp(v); });
      case Unary::log:     return map<T>(y, x, 4, [](V v) { return vec::log(v); });
      case Unary::floor:   return map<T>(y, x, 1, [](V v) { return hn::Floor(v); });
      case Unary::ceil:    return map<T>(y, x, 1, [](V v) { return hn::Ceil(v); });
      case Unary::round:   return map_scalars<T>(y, x, x, 8, [](T v, T) { return std::nearbyint(v); });
      case Unary::tanh:    return map<T>(y, x, 4, [](V v) { return vec::tanh(v); });
      case Unary::sigmoid: return map<T>(y, x, 4, [](V v) { return vec::sigmoid(v); });
      case Unary::relu:    return map<T>(y, x, 1, [](V v) { return vec::max(v, splat<T>(0)); });
      case Unary::gelu:    return map<T>(y, x, 6, [](V v) { return v * vec::Normal<V>(v).cumulative; });
      case Unary::gelu_tanh: return map<T>(y, x, 6, [](V v) { return v * vec::NearlyNormal<V>(v).cumulative; });
      default:             return unary_by_libm(op, x, y);
    }
  });
}

/// Unsigned arithmetic wraps around, where signed overflow would be undefined.
void integer_binary(Binary op, const Tensor& a, const Tensor& b, const Tensor& y) {
  using T = int64_t;
  switch (op) {
    case Binary::add:      return map_scalars<T>(y, a, b, 2, [](uint64_t u, uint64_t v) { return u + v; });
    case Binary::subtract: return map_scalars<T>(y, a, b, 2, [](uint64_t u, uint64_t v) { return u - v; });
    case Binary::multiply: return map_scalars<T>(y, a, b, 2, [](uint64_t u, uint64_t v) { return u * v; });
    case Binary::maximum:  return map_scalars<T>(y, a, b, 2, [](T u, T v) { return std::max(u, v); });
    case Binary::minimum:  return map_scalars<T>(y, a, b, 2, [](T u, T v) { return std::min(u, v); });
    case Binary::pow:      return power(a, b, y);
    default:               throw Error("this op has no kernel for i64");
  }
}

void binary(Binary op, const Tensor& a, const Tensor& b, const Tensor& y) {
  if (y.dtype() == DType::i64) return integer_binary(op, a, b, y);
  with_float(y.dtype(), [&]<class T>() {
    using V = Vec<T>;
    switch (op) {
      case Binary::add:      return kernels::add(a, b, y);
      case Binary::subtract: return map<T>(y, a, b, [](V u, V v) { return u - v; });
      case Binary::multiply: return map<T>(y, a, b, [](V u, V v) { return u * v; });
      case Binary::maximum:  return map<T>(y, a, b, [](V u, V v) { return vec::max(u, v); });
      case Binary::minimum:  return map<T>(y, a, b, [](V u, V v) { return vec::min(u, v); });
      case Binary::divide:   return map<T>(y, a, b, [](V u, V v) { return u / v; });
      case Binary::pow:      return power(a, b, y);
      case Binary::tanh_gradient:    return map<T>(y, a, b, [](V g, V v) { return g * (splat<T>(1) - v * v); });
      case Binary::sigmoid_gradient: return map<T>(y, a, b, [](V g, V v) { return g * v * (splat<T>(1) - v); });
      case Binary::relu_gradient:    return map<T>(y, a, b, [](V g, V v) { return hn::IfThenZeroElse(v == splat<T>(0), g); });
      case Binary::gelu_gradient:    return map<T>(y, a, b, [](V g, V v) { return g * gelu_slope<vec::Normal<V>>(v); }, 6);
      case Binary::gelu_tanh_gradient: return map<T>(y, a, b, [](V g, V v) { return g * gelu_slope<vec::NearlyNormal<V>>(v); }, 6);
    }
  });
}
// clang-format on

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(unary);
Tensor unary(Unary op, const Tensor& x) {
  Tensor y = empty(x.shape(), x.type());
  REEL_DISPATCH(unary)(op, x, y);
  return y;
}

HWY_EXPORT(binary);
Tensor binary(Binary op, const Tensor& a, const Tensor& b, const Shape& shape) {
  Tensor y = empty(shape, a.type());
  REEL_DISPATCH(binary)(op, a, b, y);
  return y;
}

}  // namespace reel::kernels
#endif
