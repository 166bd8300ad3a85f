#pragma once

#include <reel/core/tensor.h>
#include <reel/ops/cpu/window.h>

namespace reel::kernels {

/// x [batch, channels, height, width] -> each window's greatest, and its position within its channel's plane
std::pair<Tensor, Tensor> max_pool(const Window& window, const Tensor& x, bool with_positions);

/// `shape` is the input's.
Tensor max_pool_gradient(const Tensor& g, const Tensor& positions, const Shape& shape);

}  // namespace reel::kernels
