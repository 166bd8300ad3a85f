#pragma once

#include <reel/core/cpu/random.h>

namespace reel::kernels {

struct Dropped {
  Tensor y;
  Tensor kept;  ///< boolean
};

/// y = x * scale where the coin comes up for an element's row-major position, and x * 0 elsewhere.
Dropped dropout(const Tensor& x, Coin coin, double scale);

/// The same, by the outcomes of an earlier call.
Tensor dropout_again(const Tensor& x, const Tensor& kept, double scale);

}  // namespace reel::kernels
