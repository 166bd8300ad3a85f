#pragma once

#include <reel/core/tensor.h>

namespace reel {

/// Under a `Training` guard, zeroes each element with probability `p` and scales the rest by 1 / (1 - p).
/// Anywhere else it returns `x`.
Tensor dropout(const Tensor& x, double p = 0.5);

/// The same for whole channels of x [batch, channels, ...].
Tensor dropout2d(const Tensor& x, double p = 0.5);

}  // namespace reel
