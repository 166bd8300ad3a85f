#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>

#include <numbers>

namespace reel {
namespace {

using kernels::Binary;
using kernels::Unary;

Tensor compute_unary(const char* name, Unary op, const Tensor& x) {
  check_floats(name, {x});
  const Profiled profiled(name);
  return kernels::unary(op, x);
}

/// A derivative in one pass over the gradient and the output, for when it is not being recorded.
Tensor one_pass(Binary op, const Backward& b, const Tensor& y) { return kernels::binary(op, b.grad(), y, y.shape()); }

/// Records a step function, whose gradient is 0 even under an upstream gradient that is not finite.
Tensor record_step(const char* name, const Tensor& x, const Tensor& y) {
  return record(name, {x}, y, saving(), [](Backward& b) { b.add(0, where(zeros({}, DType::boolean), b.grad(), 0)); });
}

Tensor rounded(const char* name, Unary op, const Tensor& x) {
  const OpCall call(x);
  return record_step(name, x, compute_unary(name, op, x));
}

}  // namespace

Tensor abs(const Tensor& x) {
  const OpCall call(x);
  return record("abs", {x}, compute_unary("abs", Unary::abs, x), saving(x),
                [](Backward& b, const Tensor& x) { b.add(0, b.grad() * ((x > 0) - (x < 0))); });
}

Tensor square(const Tensor& x) { return x * x; }

Tensor sqrt(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("sqrt", Unary::sqrt, x);
  return record("sqrt", {x}, y, saving(y), [](Backward& b, const Tensor& y) { b.add(0, b.grad() / (2 * y)); });
}

Tensor rsqrt(const Tensor& x) { return 1 / sqrt(x); }

Tensor exp(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("exp", Unary::exp, x);
  return record("exp", {x}, y, saving(y), [](Backward& b, const Tensor& y) { b.add(0, b.grad() * y); });
}

Tensor expm1(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("expm1", Unary::expm1, x);
  return record("expm1", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, b.grad() * exp(x)); });
}

Tensor log(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("log", Unary::log, x);
  return record("log", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, b.grad() / x); });
}

Tensor log1p(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("log1p", Unary::log1p, x);
  return record("log1p", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, b.grad() / (1 + x)); });
}

Tensor sin(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("sin", Unary::sin, x);
  return record("sin", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, b.grad() * cos(x)); });
}

Tensor cos(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("cos", Unary::cos, x);
  return record("cos", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, -b.grad() * sin(x)); });
}

Tensor erf(const Tensor& x) {
  const OpCall call(x);
  return record("erf", {x}, compute_unary("erf", Unary::erf, x), saving(x), [](Backward& b, const Tensor& x) {
    b.add(0, b.grad() * (2 * std::numbers::inv_sqrtpi * exp(-square(x))));
  });
}

Tensor floor(const Tensor& x) { return rounded("floor", Unary::floor, x); }
Tensor ceil(const Tensor& x) { return rounded("ceil", Unary::ceil, x); }
Tensor round(const Tensor& x) { return rounded("round", Unary::round, x); }

Tensor sign(const Tensor& x) {
  const OpCall call(x);
  check_floats("sign", {x});
  return record_step("sign", x, where(isnan(x), detach(x), (x > 0) - (x < 0)));
}

Tensor tanh(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("tanh", Unary::tanh, x);
  return record("tanh", {x}, y, saving(y), [](Backward& b, const Tensor& y) {
    b.add(0, b.recording() ? b.grad() * (1 - square(y)) : one_pass(Binary::tanh_gradient, b, y));
  });
}

Tensor sigmoid(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("sigmoid", Unary::sigmoid, x);
  return record("sigmoid", {x}, y, saving(y), [](Backward& b, const Tensor& y) {
    b.add(0, b.recording() ? b.grad() * y * (1 - y) : one_pass(Binary::sigmoid_gradient, b, y));
  });
}

Tensor relu(const Tensor& x) {
  const OpCall call(x);
  const Tensor y = compute_unary("relu", Unary::relu, x);
  return record("relu", {x}, y, saving(y), [](Backward& b, const Tensor& y) {
    b.add(0, b.recording() ? where(y == 0, 0, b.grad()) : one_pass(Binary::relu_gradient, b, y));
  });
}

}  // namespace reel
