#pragma once

#include <reel/core/record.h>

// Steps that the derivatives of several families share.
namespace reel {

/// The derivative of broadcasting: sums `x` over the dimensions that `shape` lacks or has as 1.
Tensor sum_to(const Tensor& x, const Shape& shape);

/// Whether no element is 0, subnormal, infinite or NaN. A product that is so can be divided by its factors.
bool is_normal(const Tensor& x);

/// The gradient of a step function: 0, even under an upstream gradient that is not finite.
Tensor zero_gradient(const Backward& b);

/// Adds `compute()`, which has the broadcast shape, to an input's gradient. Nothing is computed if none is needed.
template <class Compute>
void add_broadcast(Backward& b, size_t input, const Compute& compute) {
  if (!b.needs(input)) return;
  const Tensor gradient = compute();
  const Shape shape = b.shape(input);
  if (gradient.shape() == shape) {
    b.add(input, gradient);
  } else {
    b.add(input, sum_to(gradient, shape));
  }
}

/// Adds the product `left` @ `right` to an input's gradient. It needs no temporary unless backward is being recorded.
void add_product(Backward& b, size_t input, const Tensor& left, const Tensor& right);

}  // namespace reel
