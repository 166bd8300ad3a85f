#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

enum class Unary {
  abs,
  sqrt,
  exp,
  log,
  expm1,
  log1p,
  sin,
  cos,
  erf,
  floor,
  ceil,
  round,
  tanh,
  sigmoid,
  relu,
  gelu,
  gelu_tanh
};

/// The gradients take the upstream gradient and the function's output or, for a GELU, its input.
enum class Binary {
  add,
  subtract,
  multiply,
  maximum,
  minimum,
  divide,
  pow,
  tanh_gradient,
  sigmoid_gradient,
  relu_gradient,
  gelu_gradient,
  gelu_tanh_gradient
};

/// On floats.
Tensor unary(Unary op, const Tensor& x);

/// `a` and `b` broadcast to `shape`. They are floats, or i64 for `pow` and the ops before `divide`.
Tensor binary(Binary op, const Tensor& a, const Tensor& b, const Shape& shape);

}  // namespace reel::kernels
