#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

/// x [..., n] -> the positions of each row's greatest [..., k], in order
Tensor top_indices(const Tensor& x, int64_t k);

}  // namespace reel::kernels
