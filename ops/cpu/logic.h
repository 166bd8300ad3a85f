#pragma once

#include <reel/core/tensor.h>

// `a` and `b` have one dtype, and all inputs broadcast to `shape`.
namespace reel::kernels {

enum class Comparison { equal, not_equal, less, less_equal, greater, greater_equal };

Tensor compare(Comparison op, const Tensor& a, const Tensor& b, const Shape& shape);
Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b, const Shape& shape);

}  // namespace reel::kernels
