#pragma once

#include <reel/core/tensor.h>

// The activations, and the other functions of floats whose gradient takes one pass too.
namespace reel::kernels {

struct Activation {
  /// From the cheap to the dear.
  enum Kind {
    abs,
    square,
    whole_power,  ///< x^a, for an a from -8 to 8
    clamp,        ///< from a to b, neither of which is NaN
    relu,
    leaky_relu,  ///< with the slope a
    hardsigmoid,
    hardswish,
    tanh,
    sigmoid,
    silu,
    elu,       ///< a (exp(x) - 1) below 0, and b x above
    softplus,  ///< a softplus(a x), for an a of 1 or -1
    mish,
    gelu,
    gelu_tanh
  };

  Kind kind;
  double a = 0;
  double b = 0;

  /// Whether the gradient is computed from the output, and not from the input.
  bool saves_output() const { return kind == relu || kind == tanh || kind == sigmoid; }
};

Tensor activate(Activation f, const Tensor& x);
Tensor activation_gradient(Activation f, const Tensor& g, const Tensor& saved);

}  // namespace reel::kernels
