#pragma once

#include <reel/core/tensor.h>

// Running totals along a dimension. Booleans count as i64.
namespace reel {

/// Floats are carried in f64.
Tensor cumsum(const Tensor& x, int64_t dim);
Tensor cumprod(const Tensor& x, int64_t dim);

}  // namespace reel
