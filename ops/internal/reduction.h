#pragma once

#include <reel/ops/cpu/reduce.h>

#include <bitset>

namespace reel {

using DimSet = std::bitset<Shape::max_size>;

inline Shape reduced_shape(Shape shape, DimSet reduced, bool keepdim) {
  for (int64_t d = shape.size() - 1; d >= 0; --d) {
    if (reduced[d]) shape[d] = 1;
    if (reduced[d] && !keepdim) shape.erase(d);
  }
  return shape;
}

/// How many elements go into each result.
inline int64_t count_of(const Shape& shape, DimSet reduced) { return reduced_shape(shape, ~reduced, true).numel(); }

/// Reduces some dimensions of a tensor of any layout, to a size of 1, and never copies more than a piece of it. It
/// records nothing.
Tensor reduce_dims(kernels::Reducer op, const Tensor& x, DimSet reduced, DType dtype);

}  // namespace reel
