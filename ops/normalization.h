#pragma once

#include <reel/core/tensor.h>

#include <optional>

namespace reel {

/// (x - mean) / sqrt(variance + eps) * weight + bias, along the last dimension, with the biased variance.
/// x [..., size]; weight and bias [size], or left out.
Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);

/// x / sqrt(mean(x^2) + eps) * weight, along the last dimension. By default eps is the dtype's machine epsilon.
Tensor rms_norm(const Tensor& x, const Tensor& weight = {}, std::optional<double> eps = {});

/// Normalises each group of channels of each example. x [batch, channels, ...]; weight and bias [channels], or left
/// out. With as many groups as channels, this is instance normalisation.
Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;  ///< the share of a batch in the running moments
  bool affine = true;     ///< for nn::BatchNorm: if false, it has neither a weight nor a bias
};

/// Normalises each channel of x [batch, channels, ...]; the other tensors are [channels], or left out. In training mode
/// it uses the batch's moments, and updates the running ones. Otherwise it uses the running ones, if given.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight = {},
                  const Tensor& bias = {}, const BatchNormOptions& options = {});

/// x / max(its Euclidean norm along `dim`, eps)
Tensor normalize(const Tensor& x, int64_t dim = -1, double eps = 1e-12);

/// Rejects PyTorch's normalize(x, p, dim), whose second argument is the norm's order.
template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
Tensor normalize(const Tensor&, int64_t, T) = delete;

/// `a` and `b` broadcast.
Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim = -1, double eps = 1e-8);

}  // namespace reel
