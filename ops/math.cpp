#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/internal/activated.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>

#include <numbers>

namespace reel {
namespace {

using kernels::Activation;
using kernels::Unary;

/// The gradient of the input, from that of the output and what the op saved.
using Derivative = Tensor (*)(const Tensor& g, const Tensor& saved);

enum class Saves { input, output };

Tensor compute_unary(const char* name, Unary op, const Tensor& x) {
  check_floats(name, {x});
  const Profiled profiled(name);
  return kernels::unary(op, x);
}

Tensor smooth_function(const char* name, Unary op, const Tensor& x, Saves saves, Derivative derivative) {
  const OpCall call(x);
  const Tensor y = compute_unary(name, op, x);
  return record(name, {x}, y, saving(saves == Saves::input ? x : y),
                [derivative](Backward& b, const Tensor& saved) { b.add(0, derivative(b.grad(), saved)); });
}

Tensor step_function(const char* name, Unary op, const Tensor& x) {
  const OpCall call(x);
  return record(name, {x}, compute_unary(name, op, x), saving(), [](Backward& b) { b.add(0, zero_gradient(b)); });
}

Tensor polygamma(int order, const Tensor& x) {
  return record("digamma", {x}, kernels::polygamma(order, x), saving(x),
                [order](Backward& b, const Tensor& x) { b.add(0, b.grad() * polygamma(order + 1, x)); });
}

}  // namespace

Tensor zero_gradient(const Backward& b) {
  return b.recording() ? where(zeros({}, DType::boolean), b.grad(), 0) : zeros_like(b.grad());
}

Tensor abs(const Tensor& x) {
  return activated("abs", {Activation::abs}, x,
                   [](const Tensor& g, const Tensor& x, Activation) { return g * ((x > 0) - (x < 0)); });
}

Tensor square(const Tensor& x) {
  if (!is_floating(x.dtype())) return x * x;
  return activated("square", {Activation::square}, x,
                   [](const Tensor& g, const Tensor& x, Activation) { return g * (2 * x); });
}

Tensor sqrt(const Tensor& x) {
  return smooth_function("sqrt", Unary::sqrt, x, Saves::output,
                         [](const Tensor& g, const Tensor& y) { return g / (2 * y); });
}

Tensor rsqrt(const Tensor& x) {
  return smooth_function("rsqrt", Unary::rsqrt, x, Saves::output,
                         [](const Tensor& g, const Tensor& y) { return -0.5 * g * pow(y, 3); });
}

Tensor exp(const Tensor& x) {
  return smooth_function("exp", Unary::exp, x, Saves::output, [](const Tensor& g, const Tensor& y) { return g * y; });
}

Tensor expm1(const Tensor& x) {
  return smooth_function("expm1", Unary::expm1, x, Saves::input,
                         [](const Tensor& g, const Tensor& x) { return g * exp(x); });
}

Tensor log(const Tensor& x) {
  return smooth_function("log", Unary::log, x, Saves::input, [](const Tensor& g, const Tensor& x) { return g / x; });
}

Tensor log1p(const Tensor& x) {
  return smooth_function("log1p", Unary::log1p, x, Saves::input,
                         [](const Tensor& g, const Tensor& x) { return g / (1 + x); });
}

Tensor sin(const Tensor& x) {
  return smooth_function("sin", Unary::sin, x, Saves::input,
                         [](const Tensor& g, const Tensor& x) { return g * cos(x); });
}

Tensor cos(const Tensor& x) {
  return smooth_function("cos", Unary::cos, x, Saves::input,
                         [](const Tensor& g, const Tensor& x) { return -g * sin(x); });
}

Tensor tan(const Tensor& x) {
  return smooth_function("tan", Unary::tan, x, Saves::output,
                         [](const Tensor& g, const Tensor& y) { return g * (1 + square(y)); });
}

Tensor asin(const Tensor& x) {
  return smooth_function("asin", Unary::asin, x, Saves::input,
                         [](const Tensor& g, const Tensor& x) { return g * rsqrt(1 - square(x)); });
}

Tensor acos(const Tensor& x) {
  return smooth_function("acos", Unary::acos, x, Saves::input,
                         [](const Tensor& g, const Tensor& x) { return -g * rsqrt(1 - square(x)); });
}

Tensor atan(const Tensor& x) {
  return smooth_function("atan", Unary::atan, x, Saves::input,
                         [](const Tensor& g, const Tensor& x) { return g / (1 + square(x)); });
}

Tensor erf(const Tensor& x) {
  return smooth_function("erf", Unary::erf, x, Saves::input, [](const Tensor& g, const Tensor& x) {
    return g * (2 * std::numbers::inv_sqrtpi * exp(-square(x)));
  });
}

Tensor lgamma(const Tensor& x) {
  return smooth_function("lgamma", Unary::lgamma, x, Saves::input,
                         [](const Tensor& g, const Tensor& x) { return g * digamma(x); });
}

Tensor digamma(const Tensor& x) {
  return smooth_function("digamma", Unary::digamma, x, Saves::input,
                         [](const Tensor& g, const Tensor& x) { return g * polygamma(1, x); });
}

Tensor floor(const Tensor& x) { return step_function("floor", Unary::floor, x); }
Tensor ceil(const Tensor& x) { return step_function("ceil", Unary::ceil, x); }
Tensor round(const Tensor& x) { return step_function("round", Unary::round, x); }
Tensor sign(const Tensor& x) { return step_function("sign", Unary::sign, x); }

Tensor tanh(const Tensor& x) {
  return activated("tanh", {Activation::tanh}, x,
                   [](const Tensor& g, const Tensor& y, Activation) { return g * (1 - square(y)); });
}

Tensor sigmoid(const Tensor& x) {
  return activated("sigmoid", {Activation::sigmoid}, x,
                   [](const Tensor& g, const Tensor& y, Activation) { return g * y * (1 - y); });
}

Tensor relu(const Tensor& x) {
  return activated("relu", {Activation::relu}, x,
                   [](const Tensor& g, const Tensor& y, Activation) { return where(y == 0, 0, g); });
}

}  // namespace reel
