#include <reel/core/cpu/basic.h>
#include <reel/ops/cpu/activation.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/activation.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// The functions that take more than a line, each beside its slope.
template <class T, class V = Vec<T>>
struct Curves {
  static HWY_INLINE V whole_power(V x, int exponent) {
    const int bits = exponent < 0 ? -exponent : exponent;  // under 16
    const V square = x * x;
    V power = bits & 1 ? x : splat<T>(1);
    if (bits & 2) power = power * square;
    if (bits & 4) power = power * (square * square);
    if (bits & 8) power = power * (square * square) * (square * square);
    return exponent < 0 ? splat<T>(1) / power : power;
  }

  static HWY_INLINE V whole_power_slope(V x, int exponent) {
    return exponent == 0 ? splat<T>(0) : splat<T>(exponent) * whole_power(x, exponent - 1);
  }

  static HWY_INLINE V hardsigmoid(V x) {
    return vec::at_most(vec::at_least(x + splat<T>(3), splat<T>(0)), splat<T>(6)) * splat<T>(1.0 / 6);
  }

  static HWY_INLINE V hardsigmoid_slope(V x) {
    return hn::IfThenZeroElse(hn::Abs(x) >= splat<T>(3), splat<T>(1.0 / 6));
  }

  static HWY_INLINE V elu(V x, V a, V b) {
    return hn::IfThenElse(x > splat<T>(0), b * x, a * vec::expm1(vec::at_most(x, splat<T>(0))));
  }

  static HWY_INLINE V elu_slope(V x, V a, V b) {
    return hn::IfThenElse(x > splat<T>(0), b, a * vec::exact_exp_nonpositive(vec::at_most(x, splat<T>(0))));
  }

  static HWY_INLINE V softplus(V x) { return vec::at_least(x, splat<T>(0)) + vec::softplus_excess(x); }

  static HWY_INLINE V silu_slope(V x) {
    const V gate = vec::sigmoid(x);
    return gate * hn::MulAdd(x, splat<T>(1) - gate, splat<T>(1));
  }

  /// exp(x), up to where tanh(softplus(x)) is 1.
  static HWY_INLINE V mish_exp(V x) { return vec::exp(vec::at_most(x, splat<T>(20))); }

  /// tanh(softplus(x)), from exp(x)
  static HWY_INLINE V mish_gate(V e) {
    const V n = e * (e + splat<T>(2));
    return n / (n + splat<T>(2));
  }

  static HWY_INLINE V mish_slope(V x) {
    const V e = mish_exp(x);
    const V gate = mish_gate(e);
    return hn::MulAdd(x, (splat<T>(1) - gate * gate) * e / (e + splat<T>(1)), gate);
  }

  /// Of x times a distribution's cumulative function.
  template <class Distribution>
  static HWY_INLINE V gelu_slope(V x) {
    const Distribution at(x);
    return hn::MulAdd(x, at.density, at.cumulative);
  }
};

// clang-format off
void activation_run(const Run& run, DType dtype, Activation f) {
  with_float(dtype, [&]<class T>() {
    using V = Vec<T>;
    using C = Curves<T>;
    const V a = splat<T>(f.a);
    const V b = splat<T>(f.b);
    const V zero = splat<T>(0);
    switch (f.kind) {
      case Activation::abs:         return map<T>(run, [](V x) { return hn::Abs(x); });
      case Activation::square:      return map<T>(run, [](V x) { return x * x; });
      case Activation::whole_power: return map<T>(run, [n = static_cast<int>(f.a)](V x) { return C::whole_power(x, n); });
      case Activation::clamp:       return map<T>(run, [=](V x) { return vec::at_most(vec::at_least(x, a), b); });
      case Activation::relu:        return map<T>(run, [=](V x) { return hn::IfThenZeroElse(x <= zero, x); });
      case Activation::leaky_relu:  return map<T>(run, [=](V x) { return hn::IfThenElse(x > zero, x, a * x); });
      case Activation::hardsigmoid: return map<T>(run, [](V x) { return C::hardsigmoid(x); });
      case Activation::hardswish:   return map<T>(run, [](V x) { return x * C::hardsigmoid(x); });
      case Activation::tanh:        return map<T>(run, [](V x) { return vec::tanh(x); });
      case Activation::sigmoid:     return map<T>(run, [](V x) { return vec::sigmoid(x); });
      case Activation::silu:        return map<T>(run, [](V x) { return x * vec::sigmoid(x); });
      case Activation::elu:         return map<T>(run, [=](V x) { return C::elu(x, a, b); });
      case Activation::softplus:    return map<T>(run, [=](V x) { return a * C::softplus(a * x); });
      case Activation::mish:        return map<T>(run, [](V x) { return x * C::mish_gate(C::mish_exp(x)); });
      case Activation::gelu:        return map<T>(run, [](V x) { return x * vec::Normal<V>(x).cumulative; });
      case Activation::gelu_tanh:   return map<T>(run, [](V x) { return x * vec::NearlyNormal<V>(x).cumulative; });
    }
  });
}

void activation_gradient_run(const Run& run, DType dtype, Activation f) {
  with_float(dtype, [&]<class T>() {
    using V = Vec<T>;
    using C = Curves<T>;
    const V a = splat<T>(f.a);
    const V b = splat<T>(f.b);
    const V zero = splat<T>(0);
    const V one = splat<T>(1);
    switch (f.kind) {
      case Activation::abs:         return map<T>(run, [=](V g, V x) { return g * hn::IfThenZeroElse(hn::IsNaN(x), vec::sign(x)); });
      case Activation::square:      return map<T>(run, [](V g, V x) { return g * (x + x); });
      case Activation::whole_power: return map<T>(run, [n = static_cast<int>(f.a)](V g, V x) { return g * C::whole_power_slope(x, n); });
      case Activation::clamp:       return map<T>(run, [=](V g, V x) { return hn::IfThenZeroElse(hn::Or(x < a, x > b), g); });
      case Activation::relu:        return map<T>(run, [=](V g, V y) { return hn::IfThenZeroElse(y == zero, g); });
      case Activation::leaky_relu:  return map<T>(run, [=](V g, V x) { return hn::IfThenElse(x > zero, g, a * g); });
      case Activation::hardsigmoid: return map<T>(run, [](V g, V x) { return g * C::hardsigmoid_slope(x); });
      case Activation::hardswish:   return map<T>(run, [](V g, V x) { return g * hn::MulAdd(x, C::hardsigmoid_slope(x), C::hardsigmoid(x)); });
      case Activation::tanh:        return map<T>(run, [=](V g, V y) { return g * (one - y * y); });
      case Activation::sigmoid:     return map<T>(run, [=](V g, V y) { return g * y * (one - y); });
      case Activation::silu:        return map<T>(run, [](V g, V x) { return g * C::silu_slope(x); });
      case Activation::elu:         return map<T>(run, [=](V g, V x) { return g * C::elu_slope(x, a, b); });
      case Activation::softplus:    return map<T>(run, [=](V g, V x) { return g * vec::sigmoid(a * x); });
      case Activation::mish:        return map<T>(run, [](V g, V x) { return g * C::mish_slope(x); });
      case Activation::gelu:        return map<T>(run, [](V g, V x) { return g * C::template gelu_slope<vec::Normal<V>>(x); });
      case Activation::gelu_tanh:   return map<T>(run, [](V g, V x) { return g * C::template gelu_slope<vec::NearlyNormal<V>>(x); });
    }
  });
}
// clang-format on

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(activation_run);
Tensor activate(Activation f, const Tensor& x) {
  const DType dtype = x.dtype();
  const int64_t cost = f.kind < Activation::tanh ? 1 : 4;
  Tensor y = empty_beside(x.shape(), x.type(), {x});
  for_each_vector_run(y, {x}, cost, [&](const Run& run) { REEL_DISPATCH(activation_run)(run, dtype, f); });
  return y;
}

HWY_EXPORT(activation_gradient_run);
Tensor activation_gradient(Activation f, const Tensor& g, const Tensor& saved) {
  const DType dtype = g.dtype();
  const int64_t cost = f.kind < Activation::silu ? 1 : 4;
  Tensor dx = empty_beside(g.shape(), g.type(), {saved, g});
  for_each_vector_run(dx, {g, saved}, cost, [&](const Run& run) {
    REEL_DISPATCH(activation_gradient_run)(run, dtype, f);
  });
  return dx;
}

}  // namespace reel::kernels
#endif
