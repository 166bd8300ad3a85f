#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/normalization.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/math.h>
#include <reel/ops/normalization.h>
#include <reel/ops/reduce.h>

namespace reel {
namespace {

Tensor reference_standardize(const Tensor& x, double eps) {
  const Tensor centred = x - mean(x, -1, true);
  return centred / sqrt(mean(square(centred), -1, true) + eps);
}

Tensor fused_standardize(const Tensor& x, double eps) {
  const Profiled profiled("layer_norm");
  return record("layer_norm", {x}, kernels::standardize(x, eps), saving(x), [eps](Backward& b, const Tensor& x) {
    if (b.recording()) return b.delegate({reference_standardize(x, eps)});
    b.add(0, kernels::standardize_gradient(b.grad(), x, eps));
  });
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  check_floats("layer_norm", {x, weight, bias});
  if (x.dim() == 0) throw Error("layer_norm: a scalar has no dimension to normalise along");
  if (!(eps >= 0)) throw Error("layer_norm: eps must be at least 0, not {}", eps);
  check_shape("layer_norm", "the weight", weight, {x.size(-1)});
  check_shape("layer_norm", "the bias", bias, {x.size(-1)});
  Tensor y = fused_standardize(x, eps);
  if (weight.defined()) y *= weight;
  if (bias.defined()) y += bias;
  return y;
}

}  // namespace reel
