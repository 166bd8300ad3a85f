#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/activation.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/slice.h>

#include <numbers>

namespace reel {
namespace {

using kernels::Binary;
using kernels::Unary;

Tensor reference_gelu(const Tensor& x) { return x * (0.5 + 0.5 * erf(x / std::numbers::sqrt2)); }

/// (1 + tanh(u)) / 2 is sigmoid(2 u), which is flat long before the cube could overflow.
Tensor reference_gelu_tanh(const Tensor& x) {
  constexpr int saturation = 30;
  constexpr double cubic_coefficient = 0.044715;  // Hendrycks and Gimpel 2016
  const Tensor u = clamp(x, -saturation, saturation);
  return x * sigmoid(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * u * (1 + cubic_coefficient * square(u)));
}

Tensor fused_activation(const char* name, const Tensor& x, Unary forward, Binary gradient,
                        Tensor (*reference)(const Tensor&)) {
  const OpCall call(x);
  check_floats(name, {x});
  const Profiled profiled(name);
  return record(name, {x}, kernels::unary(forward, x), saving(x), [=](Backward& b, const Tensor& x) {
    if (b.recording()) return b.delegate({reference(x)});
    b.add(0, kernels::binary(gradient, b.grad(), x, x.shape()));
  });
}

}  // namespace

Tensor leaky_relu(const Tensor& x, const Operand& slope) {
  const OpCall call(x);
  check_floats("leaky_relu", {x});
  return where(x > 0, x, x * slope);
}

Tensor elu(const Tensor& x, double alpha) {
  const OpCall call(x);
  check_floats("elu", {x});
  const Tensor positive = x > 0;
  // expm1 does not see the positive elements: an overflow there would make 0 * inf in the gradient.
  return where(positive, x, alpha * expm1(where(positive, 0, x)));
}

/// Klambauer et al. 2017
Tensor selu(const Tensor& x) {
  constexpr double scale = 1.0507009873554805;
  constexpr double alpha = 1.6732632423543772;
  return scale * elu(x, alpha);
}

Tensor gelu(const Tensor& x) { return fused_activation("gelu", x, Unary::gelu, Binary::gelu_gradient, reference_gelu); }

Tensor gelu_tanh(const Tensor& x) {
  return fused_activation("gelu_tanh", x, Unary::gelu_tanh, Binary::gelu_tanh_gradient, reference_gelu_tanh);
}

Tensor silu(const Tensor& x) { return x * sigmoid(x); }

Tensor mish(const Tensor& x) { return x * tanh(softplus(x)); }

/// The stable formula has kinks at 0 that cancel, so its own derivative would be wrong there.
Tensor softplus(const Tensor& x) {
  const OpCall call(x);
  check_floats("softplus", {x});
  const Profiled profiled("softplus");
  const Tensor value = detach(x);
  const Tensor y = relu(value) + log1p(exp(-abs(value)));
  return record("softplus", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, b.grad() * sigmoid(x)); });
}

Tensor logsigmoid(const Tensor& x) { return -softplus(-x); }

Tensor hardsigmoid(const Tensor& x) {
  const OpCall call(x);
  check_floats("hardsigmoid", {x});
  return where(x <= -3, 0, where(x >= 3, 1, x / 6 + 0.5));
}

Tensor hardswish(const Tensor& x) { return x * hardsigmoid(x); }

Tensor glu(const Tensor& x, int64_t dim) {
  const OpCall call(x);
  const int64_t size = x.shape()[resolve_dim("glu", dim, x.shape())];
  if (size % 2 != 0) throw Error("glu: dimension {} of shape {} has no halves", dim, x.shape());
  return slice(x, dim, 0, size / 2) * sigmoid(slice(x, dim, size / 2));
}

}  // namespace reel
