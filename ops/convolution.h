#pragma once

#include <reel/core/tensor.h>

// Convolutions as PyTorch has them: cross-correlations, with the channels before the positions, and zeros for padding.
// For another kind of padding, or different widths on the two sides, call `pad` first.
namespace reel {

/// One number for all the spatial dimensions, or one for each.
struct Sizes {
  Sizes() = default;
  Sizes(int64_t size) : list{size} {}
  Sizes(detail::NotAnInteger auto) = delete;
  Sizes(int64_t height, int64_t width) : list{height, width} {}

  Shape list;
};

struct ConvOptions {
  Sizes stride = 1;
  Sizes padding = 0;
  Sizes dilation = 1;
  int64_t groups = 1;
  Sizes output_padding = 0;  ///< lengthens the result of a transposed convolution at its end
};

/// x [batch, in, length], weight [out, in / groups, kernel], bias [out] -> [batch, out, new length]
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});

/// x [batch, in, height, width], weight [out, in / groups, kernel height, kernel width], bias [out]
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {}, const ConvOptions& options = {});

/// The gradient of a convolution with respect to its input. weight [in, out / groups, kernel...]
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvOptions& options = {});

}  // namespace reel
