#pragma once

#include <reel/core/tensor.h>

// Images [batch, channels, height, width], read at points [batch, 2, count] of (column, row) in pixels. All around an
// image lie zeros.
namespace reel::kernels {

/// Whether to take the slope along a dimension, in place of the value.
struct Slopes {
  bool across = false;
  bool down = false;
};

/// -> [batch, channels, count]
Tensor sample_bilinear(const Tensor& images, const Tensor& points, Slopes slopes);

/// The adjoint: values [batch, channels, count] -> images of that shape
Tensor spread_bilinear(const Tensor& values, const Tensor& points, Slopes slopes, const Shape& shape);

}  // namespace reel::kernels
