#pragma once

#include <reel/core/tensor.h>

namespace reel {

/// a [..., m, k], b [..., k, n] -> [..., m, n], with the leading dimensions broadcast. A vector stands for one row on
/// the left, or one column on the right, and that dimension is left out of the result.
Tensor matmul(const Tensor& a, const Tensor& b);

/// x [..., in], weight [out, in], bias [out] -> x weight^T + bias [..., out]
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace reel
