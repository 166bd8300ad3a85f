#include <reel/core/creation.h>
#include <reel/core/internal/modes.h>
#include <reel/nn/normalization.h>
#include <reel/ops/arithmetic.h>

namespace reel::nn {
namespace {

Tensor gains(const Scope& scope, int64_t size, bool is_wanted) {
  return is_wanted ? scope.parameter("weight", {size}, init::constant(1)) : Tensor();
}

Tensor shifts(const Scope& scope, int64_t size, bool is_wanted) {
  return is_wanted ? scope.parameter("bias", {size}, init::constant(0)) : Tensor();
}

/// Without a weight, the op takes any size.
void check_size(const char* layer, const Tensor& x, int64_t dim, int64_t size, const Tensor& weight) {
  if (weight.defined() || (x.dim() > std::max<int64_t>(dim, 0) && x.size(dim) == size)) return;
  throw Error("{}: dimension {} of the input must have a size of {}, but its shape is {}", layer, dim, size, x.shape());
}

}  // namespace

LayerNorm::LayerNorm(const Scope& scope, int64_t size, const NormOptions& options)
    : weight(gains(scope, size, options.affine)),
      bias(shifts(scope, size, options.affine && options.bias)),
      eps(options.eps),
      size(size) {}

Tensor LayerNorm::operator()(const Tensor& x) const {
  check_size("LayerNorm", x, -1, size, weight);
  return layer_norm(x, weight, bias, eps);
}

RMSNorm::RMSNorm(const Scope& scope, int64_t size, const RMSNormOptions& options)
    : weight(gains(scope, size, options.affine)), eps(options.eps), size(size) {}

Tensor RMSNorm::operator()(const Tensor& x) const {
  check_size("RMSNorm", x, -1, size, weight);
  return rms_norm(x, weight, eps);
}

GroupNorm::GroupNorm(const Scope& scope, int64_t groups, int64_t channels, const NormOptions& options)
    : weight(gains(scope, channels, options.affine)),
      bias(shifts(scope, channels, options.affine && options.bias)),
      groups(groups),
      eps(options.eps),
      channels(channels) {}

Tensor GroupNorm::operator()(const Tensor& x) const {
  check_size("GroupNorm", x, 1, channels, weight);
  return group_norm(x, groups, weight, bias, eps);
}

BatchNorm::BatchNorm(const Scope& scope, int64_t channels, const BatchNormOptions& options)
    : weight(gains(scope, channels, options.affine)),
      bias(shifts(scope, channels, options.affine)),
      running_mean(scope.buffer("running_mean", zeros({channels}))),
      running_var(scope.buffer("running_var", ones({channels}))),
      num_batches_tracked(scope.buffer("num_batches_tracked", zeros({}, DType::i64))),
      options(options) {}

Tensor BatchNorm::operator()(const Tensor& x) const {
  Tensor y = batch_norm(x, running_mean, running_var, weight, bias, options);
  if (reel::detail::mode().generator) update_buffer(num_batches_tracked, num_batches_tracked + 1);
  return y;
}

}  // namespace reel::nn
