#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

// Each list goes from the cheap to the dear.

enum class Unary {
  sign,
  floor,
  ceil,
  round,
  sqrt,
  rsqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  erf,
  lgamma,
  digamma
};

enum class Binary { add, subtract, multiply, maximum, minimum, divide, leak, pow, remainder, floor_divide, atan2 };

/// On floats.
Tensor unary(Unary op, const Tensor& x);

/// Derivative `order` of digamma, from 1 up. On floats.
Tensor polygamma(int order, const Tensor& x);

/// `a` and `b` broadcast to `shape`. They are floats or, but for `divide`, `leak` and `atan2`, i64. `leak` is
/// leaky_relu with the slopes `b`.
Tensor binary(Binary op, const Tensor& a, const Tensor& b, const Shape& shape);

}  // namespace reel::kernels
