#pragma once

#include <reel/core/tensor.h>

// The same elements in another arrangement or dtype. Each op returns a view, unless its comment says that it copies.
namespace reel {

/// One size may be -1, for whatever is left. Copies if `x` is not contiguous, unless it only splits the last dimension
/// in two.
Tensor reshape(const Tensor& x, const Shape& shape);

/// Joins the dimensions from `first` to `last`, as `reshape` would.
Tensor flatten(const Tensor& x, int64_t first = 0, int64_t last = -1);

/// Removes a dimension of size 1. Any other size is an error.
Tensor squeeze(const Tensor& x, int64_t dim);
Tensor unsqueeze(const Tensor& x, int64_t dim);

Tensor transpose(const Tensor& x, int64_t a, int64_t b);
Tensor permute(const Tensor& x, const Shape& order);

/// Broadcasts. A size of -1 keeps that of `x`.
Tensor expand(const Tensor& x, const Shape& shape);

/// A contiguous copy.
Tensor clone(const Tensor& x);

/// `x`, or a copy if it is not contiguous.
Tensor contiguous(const Tensor& x);

/// `x`, or a copy if it has another dtype. Floats become integers by rounding toward 0.
Tensor cast(const Tensor& x, DType dtype);

}  // namespace reel
