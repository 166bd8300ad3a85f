#pragma once

#include <reel/core/shape.h>

namespace reel::distributions {

/// The shape of some draws, of which each has the shape `one`.
inline Shape shape_of_draws(Shape shape, const Shape& one) {
  for (int64_t size : one) shape.push_back(size);
  return shape;
}

}  // namespace reel::distributions
