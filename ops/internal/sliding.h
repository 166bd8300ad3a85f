#pragma once

#include <reel/ops/convolution.h>
#include <reel/ops/cpu/convolution.h>

// What convolutions and pooling share. Inside, both are two-dimensional. `rank` is the caller's 1 or 2.
namespace reel {

/// x [batch, channels, positions...] -> [batch, channels, height, width], and back.
Tensor as_images(const char* op, const char* role, const Tensor& x, int64_t rank);
Tensor from_images(const Tensor& x, int64_t rank);

/// {height, width}, each at least `least`. In one dimension the height is that.
Shape per_axis(const char* op, const char* role, const Sizes& sizes, int64_t rank, int64_t least);

/// Over images [batch, channels, height, width]. With `ceil_mode`, the last window may hang over the end.
kernels::Window slide(const char* op, const Shape& images, const Shape& kernel, const ConvOptions& options,
                      int64_t rank, bool ceil_mode = false);

/// On images, unchecked.
Tensor convolve(const char* op, const kernels::Convolution& c, const Tensor& x, const Tensor& weight,
                const Tensor& bias = {});

}  // namespace reel
