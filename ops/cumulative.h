#pragma once

#include <reel/core/tensor.h>

// Running totals along a dimension. Booleans count as i64, and floats are accumulated in f64.
namespace reel {

Tensor cumsum(const Tensor& x, int64_t dim);
Tensor cumprod(const Tensor& x, int64_t dim);

/// log(cumsum(exp(x))) of floats, with no overflow. An element of -inf gets a gradient of 0.
Tensor logcumsumexp(const Tensor& x, int64_t dim);

}  // namespace reel
