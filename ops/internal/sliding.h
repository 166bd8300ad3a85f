#pragma once

#include <reel/ops/convolution.h>
#include <reel/ops/cpu/convolution.h>

// What convolutions and pooling share. Both always run in 2D. `rank` is the caller's number of spatial dimensions:
// 1 or 2.
namespace reel {

/// x [batch, channels, positions...] -> [batch, channels, height, width], and back.
Tensor as_images(const char* op, const char* role, const Tensor& x, int64_t rank);
Tensor from_images(const Tensor& x, int64_t rank);

/// Expands `sizes` to {height, width}, and checks that each is at least `least`. For rank 1 the height is `least`.
Shape per_axis(const char* op, const char* role, const Sizes& sizes, int64_t rank, int64_t least);

/// How a kernel slides over images [batch, channels, height, width]. With `ceil_mode`, the last window may hang over
/// the end.
kernels::Window slide(const char* op, const Shape& images, const Shape& kernel, const ConvOptions& options,
                      int64_t rank, bool ceil_mode = false);

/// The convolution of x [batch, channels, height, width], with no check of the arguments.
Tensor convolve(const char* op, const kernels::Convolution& c, const Tensor& x, const Tensor& weight,
                const Tensor& bias = {});

}  // namespace reel
