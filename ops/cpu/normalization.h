#pragma once

#include <reel/core/tensor.h>

// (x - mean) / sqrt(variance + eps) * weight + bias along the last dimension, computed in f64. The weight and the bias
// may be left out.
namespace reel::kernels {

struct Standardization {
  double eps;
  bool centres = true;  ///< otherwise the mean counts as 0
};

Tensor standardize(const Tensor& x, const Tensor& weight, const Tensor& bias, Standardization how);

struct StandardizeGradients {
  Tensor x;
  Tensor weight{}, bias{};  ///< [some, size]: their rows add up to the gradient
};

/// Those of the weight and the bias are left out unless `affine`.
StandardizeGradients standardize_gradient(const Tensor& g, const Tensor& x, const Tensor& weight, Standardization how,
                                          bool affine);

}  // namespace reel::kernels
