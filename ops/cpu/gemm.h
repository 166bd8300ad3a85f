#pragma once

#include <reel/core/tensor.h>

// Matrix products, in this thread's precision. a [..., m, k] and b [..., k, n] have equal leading dimensions and any
// layout. Where `b` is a parameter, or a view of one, it is packed once for each change to it.
namespace reel::kernels {

/// out [..., m, n] = a @ b, or += to accumulate. The rows of `out` are contiguous.
void gemm(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate);

/// a @ b + bias [n], which may be left out, in a new tensor.
Tensor gemm(const Tensor& a, const Tensor& b, const Tensor& bias = {});

}  // namespace reel::kernels
