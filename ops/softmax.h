#pragma once

#include <reel/core/tensor.h>

// A boolean `mask` broadcasts to `x`, and is true at the positions that take part. A row with none, or with nothing but
// -inf, has probability 0 throughout, and a gradient of 0.
namespace reel {

Tensor softmax(const Tensor& x, int64_t dim, const Tensor& mask = {});
Tensor log_softmax(const Tensor& x, int64_t dim, const Tensor& mask = {});

}  // namespace reel
