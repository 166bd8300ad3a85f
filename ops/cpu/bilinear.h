#pragma once

#include <reel/core/tensor.h>

// Images [batch, channels, height, width], read at points [batch, 2, count] of (column, row) in pixels.
namespace reel::kernels {

/// Each image lies within a border of zeros this wide, so any point has four pixels to read. (0, 0) is inside it.
constexpr int64_t zero_border = 2;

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
