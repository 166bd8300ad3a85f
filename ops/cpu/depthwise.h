#pragma once

#include <reel/ops/cpu/convolution.h>

// A convolution with one filter for each channel. It is no matrix product, so it has kernels of its own.
namespace reel::kernels::depthwise {

/// Whether these kernels take a convolution whose groups each have `in` and `out` channels.
bool suits(const Convolution& c, int64_t batch, int64_t in, int64_t out);

// As in convolution.h.
Tensor to_output(const Convolution& c, const Tensor& x, const Tensor& weight, const Tensor& bias);
Tensor to_input(const Convolution& c, const Tensor& y, const Tensor& weight);
Tensor to_weight(const Convolution& c, const Tensor& x, const Tensor& y);

}  // namespace reel::kernels::depthwise
