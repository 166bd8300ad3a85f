#pragma once

#include <reel/core/tensor.h>

// The losses that compare each element of `x` with one target. Both have the same shape.
namespace reel::kernels {

struct PairLoss {
  enum Kind { squared_error, absolute_error, huber, divergence, binary_entropy, binary_entropy_of_logits };

  Kind kind;
  double delta = 0;  ///< Huber's

  // In `binary_entropy`, as in PyTorch, a logarithm and the divisor of its slope have floors.
  static constexpr double least_log = -100;
  static constexpr double least_divisor = 1e-12;
};

Tensor pair_loss(PairLoss loss, const Tensor& x, const Tensor& target);

/// With respect to `x`.
Tensor pair_loss_gradient(PairLoss loss, const Tensor& g, const Tensor& x, const Tensor& target);

}  // namespace reel::kernels
