#include <reel/core/cpu/basic.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/modes.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/channel_norm.h>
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

using kernels::ChannelNorm;
using kernels::Moments;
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

/// `moments` are the running ones, or left out for those of `planes` [batch, channels, positions].
Tensor reference_channel_norm(ChannelNorm norm, const Tensor& planes, const Moments& moments, const Tensor& weight,
                              const Tensor& bias) {
  Tensor y;
  if (moments.mean.defined()) {
    y = (planes - column(moments.mean)) * column(rsqrt(moments.variance + norm.eps));
  } else if (norm.groups == ChannelNorm::over_batch) {
    const Tensor by_channel = transpose(planes, 0, 1);
    y = transpose(reshape(standardize("batch_norm", flatten(by_channel, 1), {norm.eps}), by_channel.shape()), 0, 1);
  } else {
    const Tensor rows = reshape(planes, {planes.size(0), norm.groups, planes.size(1) / norm.groups * planes.size(2)});
    y = reshape(standardize("group_norm", rows, {norm.eps}), planes.shape());
  }
  return affine(y, column(weight), column(bias));
}

/// `moments` are those of `planes`, unless they `are_fixed`.
Tensor channel_norm(const char* op, ChannelNorm norm, const Tensor& planes, const Moments& moments, bool are_fixed,
                    const Tensor& weight, const Tensor& bias) {
  if (detail::is_recorded({moments.mean, moments.variance})) {
    return reference_channel_norm(norm, planes, moments, weight, bias);
  }
  const auto derivative = [=](Backward& b, const Tensor& x, const Tensor& weight, const Tensor& bias,
                              const Tensor& mean, const Tensor& variance) {
    const Moments saved{mean, variance};
    if (b.recording()) {
      return b.delegate({reference_channel_norm(norm, x, are_fixed ? saved : Moments(), weight, bias)});
    }
    const auto d = kernels::normalize_channels_gradient(norm, b.grad(), x, saved, weight, are_fixed);
    b.add(0, d.x);
    b.add(1, d.weight);
    b.add(2, d.bias);
  };
  // Running moments are copied, since a later batch may update them before backward.
  const Tensor mean = are_fixed ? kernels::clone(moments.mean) : moments.mean;
  const Tensor variance = are_fixed ? kernels::clone(moments.variance) : moments.variance;
  const Tensor y = kernels::normalize_channels(norm, planes, moments, weight, bias);
  return record(op, {planes, weight, bias}, y, saving(planes, weight, bias, mean, variance), derivative);
}

/// A batch whose moments are not finite is left out, or it would spoil every later result.
void track_moments(const Moments& batch, int64_t count, const Moments& running, double momentum) {
  const DType dtype = running.mean.dtype();
  const Tensor unbiased = cast(batch.variance * (static_cast<double>(count) / static_cast<double>(count - 1)), dtype);
  if (kernels::worst_element(unbiased) != kernels::Worst::finite) return;
  update_buffer(running.mean, (1 - momentum) * detach(running.mean) + momentum * cast(batch.mean, dtype));
  update_buffer(running.variance, (1 - momentum) * detach(running.variance) + momentum * unbiased);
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
  const Profiled profiled("group_norm");
  const Tensor planes = as_planes(x);
  const ChannelNorm norm{groups, eps};
  constexpr int64_t fewest_positions = 8;  // the kernel has some work for each channel of each example
  if (planes.size(2) < fewest_positions) {
    return reshape(reference_channel_norm(norm, planes, {}, weight, bias), x.shape());
  }
  const Moments moments = kernels::channel_moments(norm, planes);
  return reshape(channel_norm("group_norm", norm, planes, moments, false, weight, bias), x.shape());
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
  const Profiled profiled(op);
  const Tensor planes = as_planes(x);
  const ChannelNorm norm{ChannelNorm::over_batch, options.eps};
  const Moments running{running_mean, running_var};

  // Outside training mode, use the running moments.
  if (is_running && !detail::mode().generator) {
    return detail::in_evaluation(op, reshape(channel_norm(op, norm, planes, running, true, weight, bias), x.shape()));
  }

  // Otherwise use the batch's own.
  const int64_t count = planes.size(0) * planes.size(2);
  if (count == 1) throw Error("batch_norm: shape {} gives each channel one value, which has no variance", x.shape());
  const Moments moments = kernels::channel_moments(norm, planes);
  if (is_running && count > 0) track_moments(moments, count, running, options.momentum);
  return reshape(channel_norm(op, norm, planes, moments, false, weight, bias), x.shape());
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
