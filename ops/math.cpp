#include <reel/core/record.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>

namespace reel {
namespace {

using kernels::Binary;
using kernels::Unary;

Tensor compute(const char* name, Unary op, const Tensor& x) {
  check_floats(name, {x});
  const Profiled profiled(name);
  return kernels::unary(op, x);
}

/// A derivative in one pass over the gradient and the output, for when it is not being recorded.
Tensor one_pass(Binary op, const Backward& b, const Tensor& y) { return kernels::binary(op, b.grad(), y, y.shape()); }

}  // namespace

Tensor abs(const Tensor& x) {
  return record("abs", {x}, compute("abs", Unary::abs, x), saving(x),
                [](Backward& b, const Tensor& x) { b.add(0, b.grad() * ((x > 0) - (x < 0))); });
}

Tensor square(const Tensor& x) { return x * x; }

Tensor sqrt(const Tensor& x) {
  const Tensor y = compute("sqrt", Unary::sqrt, x);
  return record("sqrt", {x}, y, saving(y), [](Backward& b, const Tensor& y) { b.add(0, b.grad() / (2 * y)); });
}

Tensor exp(const Tensor& x) {
  const Tensor y = compute("exp", Unary::exp, x);
  return record("exp", {x}, y, saving(y), [](Backward& b, const Tensor& y) { b.add(0, b.grad() * y); });
}

Tensor log(const Tensor& x) {
  const Tensor y = compute("log", Unary::log, x);
  return record("log", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, b.grad() / x); });
}

Tensor sin(const Tensor& x) {
  const Tensor y = compute("sin", Unary::sin, x);
  return record("sin", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, b.grad() * cos(x)); });
}

Tensor cos(const Tensor& x) {
  const Tensor y = compute("cos", Unary::cos, x);
  return record("cos", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, -b.grad() * sin(x)); });
}

Tensor tanh(const Tensor& x) {
  const Tensor y = compute("tanh", Unary::tanh, x);
  return record("tanh", {x}, y, saving(y), [](Backward& b, const Tensor& y) {
    b.add(0, b.recording() ? b.grad() * (1 - square(y)) : one_pass(Binary::tanh_gradient, b, y));
  });
}

Tensor sigmoid(const Tensor& x) {
  const Tensor y = compute("sigmoid", Unary::sigmoid, x);
  return record("sigmoid", {x}, y, saving(y), [](Backward& b, const Tensor& y) {
    b.add(0, b.recording() ? b.grad() * y * (1 - y) : one_pass(Binary::sigmoid_gradient, b, y));
  });
}

Tensor relu(const Tensor& x) {
  const Tensor y = compute("relu", Unary::relu, x);
  return record("relu", {x}, y, saving(y), [](Backward& b, const Tensor& y) {
    b.add(0, b.recording() ? where(y == 0, 0, b.grad()) : one_pass(Binary::relu_gradient, b, y));
  });
}

}  // namespace reel
