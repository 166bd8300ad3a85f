#pragma once

#include <reel/core/tensor.h>

// gradcheck's passes over a model's values, all of which are f64.
namespace reel::kernels {

/// out = centre + step * direction, all contiguous.
void move_along(const Tensor& centre, const Tensor& direction, double step, const Tensor& out);

/// Sums over a tensor's elements, each weighted by its gradient. An element that stays as it is, even at an infinity,
/// does not change.
struct Flow {
  double change = 0;          ///< of above - below
  double change_squares = 0;  ///< of its squares
  double bend = 0;            ///< of the size of above - 2 centre + below
  double value_squares = 0;   ///< of the squares of the centre, where it is finite
};

Flow flow(const Tensor& gradient, const Tensor& below, const Tensor& centre, const Tensor& above);

}  // namespace reel::kernels
