#pragma once

#include <reel/core/internal/geometry.h>
#include <reel/ops/shape.h>

// For ops on batches of matrices [..., rows, columns].
namespace reel {

inline Tensor transposed(const Tensor& x) { return transpose(x, -2, -1); }

inline Tensor with_batch(const Tensor& x, const Shape& batch) {
  const Shape shape = with_matrix(batch, x.size(-2), x.size(-1));
  return x.shape() == shape ? x : expand(x, shape);
}

}  // namespace reel
