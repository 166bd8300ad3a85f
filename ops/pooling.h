#pragma once

#include <reel/ops/convolution.h>

// Pooling and resizing over x [batch, channels, length] or [batch, channels, height, width].
namespace reel {

struct MaxPoolOptions {
  Sizes stride{};     ///< by default the kernel's size
  Sizes padding = 0;  ///< at most half of what the kernel spans
  Sizes dilation = 1;
  bool ceil_mode = false;  ///< the last window may hang over the end
};

/// A window that holds a NaN gives NaN. At a tie, the first element gets the whole gradient.
Tensor max_pool1d(const Tensor& x, const Sizes& kernel, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, const Sizes& kernel, const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  Sizes stride{};
  Sizes padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

Tensor avg_pool1d(const Tensor& x, const Sizes& kernel, const AvgPoolOptions& options = {});
Tensor avg_pool2d(const Tensor& x, const Sizes& kernel, const AvgPoolOptions& options = {});

/// Averages over windows that cover the input evenly, so that the result has the size `output`.
Tensor adaptive_avg_pool1d(const Tensor& x, const Sizes& output);
Tensor adaptive_avg_pool2d(const Tensor& x, const Sizes& output);

/// In two dimensions, `linear` is PyTorch's bilinear and `cubic` its bicubic.
enum class Interpolation { nearest, linear, cubic };

struct InterpolateOptions {
  bool align_corners = false;  ///< the centres of the corner pixels coincide, and not their outer edges
};

/// Resizes to `output`, in one or two dimensions.
Tensor interpolate(const Tensor& x, const Sizes& output, Interpolation mode = Interpolation::nearest,
                   const InterpolateOptions& options = {});

}  // namespace reel
