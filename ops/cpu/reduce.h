#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

enum class Reducer { sum, mean, norm, max, min, count };  ///< `count` is of the elements that are not 0

/// x [outer, n, inner], contiguous -> [outer, inner] of `dtype`. Floats are reduced in f64; i64 has no mean or norm,
/// and booleans only a count.
Tensor reduce(Reducer op, const Tensor& x, DType dtype);

}  // namespace reel::kernels
