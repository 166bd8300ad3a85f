#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

/// (x - mean) / sqrt(variance + eps) along the last dimension, computed in f64.
Tensor standardize(const Tensor& x, double eps);
Tensor standardize_gradient(const Tensor& g, const Tensor& x, double eps);

}  // namespace reel::kernels
