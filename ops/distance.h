#pragma once

#include <reel/core/tensor.h>

namespace reel {

/// a [..., n, size], b [..., m, size] -> [..., n, m]: the p-norm of the difference of each two rows. The leading
/// dimensions broadcast. Equal rows give exactly 0, and a gradient of 0. A p other than 2 holds all the differences in
/// memory.
Tensor cdist(const Tensor& a, const Tensor& b, double p = 2);

}  // namespace reel
