#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

/// `count` is of the elements that are not 0.
enum class Reducer { sum, sum_of_sizes, mean, norm, product, max, min, count };

/// x [outer, n, inner], contiguous -> [outer, inner] of `dtype`. Floats are reduced in f64; i64 has a sum, a max
/// and a min, and booleans only a count.
Tensor reduce(Reducer op, const Tensor& x, DType dtype);

}  // namespace reel::kernels
