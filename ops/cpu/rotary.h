#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

/// x [..., heads * 2 * pairs]. Its rows take those of the cosines and the sines [..., pairs] in turn, over and over.
Tensor rotate_halves(const Tensor& x, const Tensor& cosines, const Tensor& sines);

}  // namespace reel::kernels
