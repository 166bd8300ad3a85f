#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/ops/activation.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/internal/activated.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/internal/promotion.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/slice.h>

#include <numbers>

namespace reel {
namespace {

using kernels::Activation;

Tensor elu_gradient(const Tensor& g, const Tensor& x, Activation f) {
  const Tensor positive = x > 0;
  // exp does not see the positive elements: an overflow there would make 0 * inf in the next derivative.
  return g * where(positive, f.b, f.a * exp(where(positive, 0, x)));
}

Tensor softplus_gradient(const Tensor& g, const Tensor& x, Activation f) { return g * sigmoid(f.a * x); }

}  // namespace

Tensor leaky_relu(const Tensor& x, const Operand& slope) {
  if (const std::optional<double> number = Promoted::number(slope)) {
    return activated("leaky_relu", {Activation::leaky_relu, *number}, x,
                     [](const Tensor& g, const Tensor& x, Activation f) { return where(x > 0, g, g * f.a); });
  }
  const OpCall call(x);
  check_floats("leaky_relu", {x});
  const Promoted both("leaky_relu", x, slope, DType::f32);
  const Profiled profiled(both.op);
  const Tensor y = kernels::binary(kernels::Binary::leak, both.a, both.b, both.shape);
  return record(both.op, {both.a, both.b}, y, saving(both.a, both.b),
                [](Backward& b, const Tensor& x, const Tensor& slope) {
                  const Tensor positive = x > 0;
                  add_broadcast(b, 0, [&] { return where(positive, b.grad(), b.grad() * slope); });
                  add_broadcast(b, 1, [&] { return where(positive, 0, b.grad() * x); });
                });
}

Tensor elu(const Tensor& x, double alpha) { return activated("elu", {Activation::elu, alpha, 1}, x, elu_gradient); }

/// Klambauer et al. 2017
Tensor selu(const Tensor& x) {
  constexpr double scale = 1.0507009873554805;
  constexpr double alpha = 1.6732632423543772;
  return activated("selu", {Activation::elu, scale * alpha, scale}, x, elu_gradient);
}

Tensor gelu(const Tensor& x) {
  return activated("gelu", {Activation::gelu}, x, [](const Tensor& g, const Tensor& x, Activation) {
    const Tensor u = x / std::numbers::sqrt2;
    return g * (0.5 + 0.5 * erf(u) + std::numbers::inv_sqrtpi * u * exp(-square(u)));
  });
}

/// x (1 + tanh(u)) / 2 for a cubic u, which is x sigmoid(2 u). That is flat long before the cube could overflow.
Tensor gelu_tanh(const Tensor& x) {
  return activated("gelu_tanh", {Activation::gelu_tanh}, x, [](const Tensor& g, const Tensor& x, Activation) {
    constexpr int saturation = 30;
    constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr double cubic = 0.044715 * linear;  // Hendrycks and Gimpel 2016
    const Tensor u = clamp(x, -saturation, saturation);
    const Tensor gate = sigmoid(u * (linear + cubic * square(u)));
    return g * (gate + u * gate * (1 - gate) * (linear + 3 * cubic * square(u)));
  });
}

Tensor silu(const Tensor& x) {
  return activated("silu", {Activation::silu}, x, [](const Tensor& g, const Tensor& x, Activation) {
    const Tensor gate = sigmoid(x);
    return g * gate * (1 + x * (1 - gate));
  });
}

Tensor mish(const Tensor& x) {
  return activated("mish", {Activation::mish}, x, [](const Tensor& g, const Tensor& x, Activation) {
    const Tensor gate = tanh(softplus(x));
    return g * (gate + x * (1 - square(gate)) * sigmoid(x));
  });
}

Tensor softplus(const Tensor& x) { return activated("softplus", {Activation::softplus, 1}, x, softplus_gradient); }

Tensor logsigmoid(const Tensor& x) { return activated("logsigmoid", {Activation::softplus, -1}, x, softplus_gradient); }

Tensor hardsigmoid(const Tensor& x) {
  return activated("hardsigmoid", {Activation::hardsigmoid}, x,
                   [](const Tensor& g, const Tensor& x, Activation) { return where(abs(x) >= 3, 0, g / 6); });
}

Tensor hardswish(const Tensor& x) {
  return activated("hardswish", {Activation::hardswish}, x, [](const Tensor& g, const Tensor& x, Activation) {
    return g * (hardsigmoid(x) + where(abs(x) >= 3, 0, x / 6));
  });
}

Tensor glu(const Tensor& x, int64_t dim) {
  const OpCall call(x);
  const int64_t size = x.shape()[resolve_dim("glu", dim, x.shape())];
  if (size % 2 != 0) throw Error("glu: dimension {} of shape {} has no halves", dim, x.shape());
  const auto [values, gates] = chunk<2>(x, dim);
  return values * sigmoid(gates);
}

}  // namespace reel
