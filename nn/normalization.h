#pragma once

#include <reel/core/parameters.h>
#include <reel/ops/normalization.h>

namespace reel::nn {

/// Of a LayerNorm or a GroupNorm.
struct NormOptions {
  double eps = 1e-5;
  bool bias = true;
  bool affine = true;  ///< if false, it has neither a weight nor a bias
};

/// Normalises x [..., size] along its last dimension, then scales and shifts it.
struct LayerNorm {
  LayerNorm(const Scope& scope, int64_t size, const NormOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Tensor weight;  ///< [size], or undefined
  Tensor bias;    ///< [size], or undefined
  double eps;
  int64_t size;
};

struct RMSNormOptions {
  std::optional<double> eps{};  ///< by default the dtype's machine epsilon
  bool affine = true;           ///< if false, it has no weight
};

/// Divides x [..., size] by its root mean square along the last dimension, then scales it.
struct RMSNorm {
  RMSNorm(const Scope& scope, int64_t size, const RMSNormOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Tensor weight;  ///< [size], or undefined
  std::optional<double> eps;
  int64_t size;
};

/// Normalises each group of the channels of x [batch, channels, ...], then scales and shifts each channel.
struct GroupNorm {
  GroupNorm(const Scope& scope, int64_t groups, int64_t channels, const NormOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Tensor weight, bias;  ///< [channels], or undefined
  int64_t groups;
  double eps;
  int64_t channels;
};

/// PyTorch's BatchNorm1d, 2d and 3d, on x [batch, channels, ...]. Under a `Training` guard it normalises by the batch's
/// mean and variance, and updates the running ones. Otherwise it uses the running ones.
struct BatchNorm {
  BatchNorm(const Scope& scope, int64_t channels, const BatchNormOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Tensor weight, bias;               ///< [channels], or undefined
  Tensor running_mean, running_var;  ///< [channels], buffers
  Tensor num_batches_tracked;
  BatchNormOptions options;
};

}  // namespace reel::nn
