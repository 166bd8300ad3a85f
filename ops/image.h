#pragma once

#include <reel/ops/pooling.h>
#include <reel/ops/rearrange.h>

// Ops that move the pixels of images [batch, channels, height, width].
namespace reel {

/// [..., channels * factor^2, height, width] -> [..., channels, height * factor, width * factor]
Tensor pixel_shuffle(const Tensor& x, int64_t factor);

struct UnfoldOptions {
  Sizes stride = 1;
  Sizes padding = 0;
  Sizes dilation = 1;
};

/// The patches that a convolution would see: [batch, channels * kernel height * kernel width, patches]
Tensor unfold(const Tensor& x, const Sizes& kernel, const UnfoldOptions& options = {});

struct GridSampleOptions {
  Interpolation mode = Interpolation::linear;  ///< or `nearest`
  Padding padding = Padding::constant;         ///< PyTorch's zeros; `replicate` is its border, `reflect` its reflection
  bool align_corners = false;
};

/// Reads `x` at the points of grid [batch, new height, new width, 2]. A point is (x, y), from (-1, -1) at the top left
/// to (1, 1) at the bottom right.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace reel
