#pragma once

#include <reel/core/tensor.h>

// Batch and group normalization of x [batch, channels, positions], computed in f64. A weight and a bias are
// [channels], and may be left out.
namespace reel::kernels {

struct ChannelNorm {
  static constexpr int64_t over_batch = 0;

  int64_t groups;  ///< of each example's channels, which share their moments; or `over_batch`, for each channel's own
  double eps;
};

/// In f64: [channels] over the batch, and otherwise [batch * groups]. The variance is the biased one.
struct Moments {
  Tensor mean, variance;
};

Moments channel_moments(ChannelNorm norm, const Tensor& x);

Tensor normalize_channels(ChannelNorm norm, const Tensor& x, const Moments& moments, const Tensor& weight,
                          const Tensor& bias);

struct ChannelGradients {
  Tensor x, weight, bias;
};

/// `are_fixed` says that the moments are not those of `x`, but constants.
ChannelGradients normalize_channels_gradient(ChannelNorm norm, const Tensor& g, const Tensor& x, const Moments& moments,
                                             const Tensor& weight, bool are_fixed);

}  // namespace reel::kernels
