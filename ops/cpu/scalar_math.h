#pragma once

#include <reel/ops/cpu/elementwise.h>

// Functions that Highway lacks, or has for small arguments only. They take one element at a time, so one copy serves
// every instruction set.
namespace reel::kernels {

/// `op` is expm1, log1p, sin, cos or erf.
void unary_by_libm(Unary op, const Tensor& x, const Tensor& y);

/// In floats or i64.
void power(const Tensor& base, const Tensor& exponent, const Tensor& y);

}  // namespace reel::kernels
