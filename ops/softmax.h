#pragma once

#include <reel/core/tensor.h>

// A boolean `mask` broadcasts to `x`, and is true at the positions that take part. A row that is all masked, or all
// -inf, has probability 0 throughout, and a gradient of 0.
namespace reel {

Tensor softmax(const Tensor& x, int64_t dim, const Tensor& mask = {});
Tensor log_softmax(const Tensor& x, int64_t dim, const Tensor& mask = {});

}  // namespace reel
