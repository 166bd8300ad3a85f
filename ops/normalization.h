#pragma once

#include <reel/core/tensor.h>

namespace reel {

/// (x - mean) / sqrt(variance + eps) * weight + bias, along the last dimension, with the biased variance.
/// x [..., size]; weight and bias [size], or left out.
Tensor layer_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {}, double eps = 1e-5);

}  // namespace reel
