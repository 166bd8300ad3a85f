#pragma once

#include <reel/core/tensor.h>
#include <reel/ops/cpu/window.h>

// x [batch, in, height, width], weight [out, in / groups, kernel height, kernel width], y [batch, out, height, width]
namespace reel::kernels {

struct Convolution {
  Window window;
  int64_t groups;
};

Tensor convolution(const Convolution& c, const Tensor& x, const Tensor& weight, const Tensor& bias);

/// The gradients of the input and of the weight, where `y` is that of the result.
Tensor convolution_to_input(const Convolution& c, const Tensor& y, const Tensor& weight);
Tensor convolution_to_weight(const Convolution& c, const Tensor& x, const Tensor& y);

}  // namespace reel::kernels
