#include <reel/core/cpu/basic.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/modes.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/normalization.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/math.h>
#include <reel/ops/normalization.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>

#include <cfloat>
#include <cmath>

namespace reel {
namespace {

using kernels::Standardization;

Tensor affine(Tensor x, const Tensor& weight, const Tensor& bias) {
  if (weight.defined()) x = x * weight;
  return bias.defined() ? x + bias : x;
}

Tensor reference_standardize(const Tensor& x, const Tensor& weight, const Tensor& bias, Standardization how) {
  const Tensor centred = how.centres ? x - mean(x, -1, true) : x;
  return affine(centred / sqrt(mean(square(centred), -1, true) + how.eps), weight, bias);
}

/// Along the last dimension.
Tensor standardize(const char* op, const Tensor& x, Standardization how, const Tensor& weight = {},
                   const Tensor& bias = {}) {
  const Profiled profiled(op);
  const auto derivative = [how](Backward& b, const Tensor& x, const Tensor& weight, const Tensor& bias) {
    if (b.recording()) return b.delegate({reference_standardize(x, weight, bias, how)});
    const auto d = kernels::standardize_gradient(b.grad(), x, weight, how, b.needs(1) || b.needs(2));
    b.add(0, d.x);
    if (b.needs(1)) b.add(1, sum(d.weight, 0));
    if (b.needs(2)) b.add(2, sum(d.bias, 0));
  };
  return record(op, {x, weight, bias}, kernels::standardize(x, weight, bias, how), saving(x, weight, bias), derivative);
}

/// The weight and the bias are for dimension `dim`.
void check_norm(const char* op, const Tensor& x, int64_t dim, const Tensor& weight, const Tensor& bias, double eps) {
  check_floats(op, {x, weight, bias});
  if (x.dim() < (dim < 0 ? 1 : 2)) {
    throw Error("{}: the input must be {}, not {}", op, dim < 0 ? "[..., size]" : "[batch, channels, ...]", x.shape());
  }
  if (!(eps >= 0)) throw Error("{}: eps must be at least 0, not {}", op, eps);
  check_shape(op, "the weight", weight, {x.size(dim)});
  check_shape(op, "the bias", bias, {x.size(dim)});
}

Tensor column(const Tensor& x) { return x.defined() ? unsqueeze(x, 1) : x; }

/// [batch, channels, positions]
Tensor as_planes(const Tensor& x) {
  return reshape(x, {x.size(0), x.size(1), sizes_between(x.shape(), 2, x.dim()).numel()});
}

/// rows [channels, values]. A batch whose moments are not finite is left out, or it would spoil every later result.
void track_moments(const Tensor& rows, const Tensor& running_mean, const Tensor& running_var, double momentum) {
  const Tensor means = mean(rows, 1);
  const Tensor variances = square(stddev(rows, 1));
  if (kernels::worst_element(variances) != kernels::Worst::finite) return;
  update_buffer(running_mean, (1 - momentum) * detach(running_mean) + momentum * means);
  update_buffer(running_var, (1 - momentum) * detach(running_var) + momentum * variances);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const OpCall call(x, weight, bias);
  check_norm("layer_norm", x, -1, weight, bias, eps);
  return standardize("layer_norm", x, {eps}, weight, bias);
}

Tensor rms_norm(const Tensor& x, const Tensor& weight, std::optional<double> eps) {
  const OpCall call(x, weight);
  eps = eps.value_or(x.dtype() == DType::f32 ? FLT_EPSILON : DBL_EPSILON);
  check_norm("rms_norm", x, -1, weight, {}, *eps);
  return standardize("rms_norm", x, {.eps = *eps, .centres = false}, weight);
}

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double eps) {
  const OpCall call(x, weight, bias);
  check_norm("group_norm", x, 1, weight, bias, eps);
  if (groups < 1 || x.size(1) % groups != 0) {
    throw Error("group_norm: {} channels do not make {} groups", x.size(1), groups);
  }
  const Tensor planes = as_planes(x);
  const Tensor rows = reshape(planes, {x.size(0), groups, x.size(1) / groups * planes.size(2)});
  const Tensor y = reshape(standardize("group_norm", rows, {eps}), planes.shape());
  return reshape(affine(y, column(weight), column(bias)), x.shape());
}

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                  const Tensor& bias, const BatchNormOptions& options) {
  const OpCall call(x, running_mean, running_var, weight, bias);
  constexpr auto op = "batch_norm";
  check_norm(op, x, 1, weight, bias, options.eps);
  check_floats(op, {x, running_mean, running_var});
  check_shape(op, "running_mean", running_mean, {x.size(1)});
  check_shape(op, "running_var", running_var, {x.size(1)});
  check_probability(op, "momentum", options.momentum);
  const bool is_running = running_mean.defined();
  if (running_var.defined() != is_running) throw Error("batch_norm: it needs both running moments, or neither");
  const Tensor planes = as_planes(x);

  // Outside training mode, use the running moments.
  if (is_running && !detail::mode().generator) {
    const Tensor scale = affine(rsqrt(running_var + options.eps), weight, {});
    const Tensor y = affine(planes - column(running_mean), column(scale), column(bias));
    return detail::in_evaluation(op, reshape(y, x.shape()));
  }

  // Otherwise use the batch's own: standardise one row for each channel.
  const Tensor by_channel = transpose(planes, 0, 1);
  const Tensor rows = flatten(by_channel, 1);
  if (rows.size(1) == 1) {
    throw Error("batch_norm: shape {} gives each channel one value, which has no variance", x.shape());
  }
  if (is_running && rows.size(1) > 0) track_moments(detach(rows), running_mean, running_var, options.momentum);
  const Tensor y = affine(standardize(op, rows, {options.eps}), column(weight), column(bias));
  return reshape(contiguous(transpose(reshape(y, by_channel.shape()), 0, 1)), x.shape());
}

Tensor normalize(const Tensor& x, int64_t dim, double eps) {
  const OpCall call(x);
  check_floats("normalize", {x});
  return x / maximum(norm(x, resolve_dim("normalize", dim, x.shape()), true), eps);
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim, double eps) {
  const OpCall call(a, b);
  check_floats("cosine_similarity", {a, b});
  const Shape shape = broadcast_shapes("cosine_similarity", a.shape(), b.shape());
  return sum(normalize(expand(a, shape), dim, eps) * normalize(expand(b, shape), dim, eps), dim);
}

}  // namespace reel
