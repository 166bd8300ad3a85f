#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

/// Of floats or i64.
Tensor cumsum(const Tensor& x, int64_t dim, bool from_the_end);

}  // namespace reel::kernels
