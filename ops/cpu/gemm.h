#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

/// out [..., m, n] = a [..., m, k] @ b [..., k, n], or += to accumulate. The leading dimensions are equal, the operands
/// have any layout, and the rows of `out` are contiguous.
void gemm(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate);

/// The same, into a new tensor.
Tensor gemm(const Tensor& a, const Tensor& b);

}  // namespace reel::kernels
