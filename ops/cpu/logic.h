#pragma once

#include <reel/core/tensor.h>

// `a` and `b` have one dtype, and all inputs broadcast to `shape`.
namespace reel::kernels {

enum class Comparison { equal, not_equal, less, less_equal, greater, greater_equal };

Tensor compare(Comparison op, const Tensor& a, const Tensor& b, const Shape& shape);
Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b, const Shape& shape);

/// The matrices of `x`, with zeros above that diagonal if `is_lower`, and else below it.
Tensor triangle(const Tensor& x, int64_t diagonal, bool is_lower);

}  // namespace reel::kernels
