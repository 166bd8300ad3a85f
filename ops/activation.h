#pragma once

#include <reel/ops/arithmetic.h>

// The activations beyond tanh, sigmoid and relu, which are in math.h.
namespace reel {

/// `slope` may be a tensor, which broadcasts. That gives PReLU.
Tensor leaky_relu(const Tensor& x, const Operand& slope);
inline Tensor leaky_relu(const Tensor& x) { return leaky_relu(x, 0.01); }

Tensor elu(const Tensor& x, double alpha);
inline Tensor elu(const Tensor& x) { return elu(x, 1); }

Tensor selu(const Tensor& x);
Tensor gelu(const Tensor& x);
Tensor gelu_tanh(const Tensor& x);  ///< PyTorch's gelu with approximate="tanh"
Tensor silu(const Tensor& x);
Tensor mish(const Tensor& x);
Tensor softplus(const Tensor& x);
Tensor logsigmoid(const Tensor& x);
Tensor hardsigmoid(const Tensor& x);
Tensor hardswish(const Tensor& x);

/// The first half along `dim`, times the sigmoid of the second.
Tensor glu(const Tensor& x, int64_t dim = -1);

}  // namespace reel
