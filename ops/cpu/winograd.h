#pragma once

#include <reel/ops/cpu/convolution.h>

// Convolutions by 3 x 3 with a stride of 1, in 16 multiplications for each 2 x 2 outputs where the plain sum takes 36.
// The tensors are those of convolution.h.
namespace reel::kernels::winograd {

/// Whether it applies, and is the faster way.
bool suits(const Convolution& c, int64_t batch, int64_t in, int64_t out);

Tensor to_output(const Convolution& c, const Tensor& x, const Tensor& weight, const Tensor& bias);
Tensor to_input(const Convolution& c, const Tensor& y, const Tensor& weight);
Tensor to_weight(const Convolution& c, const Tensor& x, const Tensor& y);

/// Whether a result is finite. The transforms turn an infinity into NaN, so any other must be computed the plain way.
bool is_sound(const Tensor& result);

}  // namespace reel::kernels::winograd
