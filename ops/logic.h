#pragma once

#include <reel/ops/arithmetic.h>

// Making boolean tensors, combining them, and choosing by them. All broadcast.
namespace reel {

Tensor operator==(const Operand& a, const Operand& b);
Tensor operator!=(const Operand& a, const Operand& b);
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator>(const Operand& a, const Operand& b);
Tensor operator>=(const Operand& a, const Operand& b);

Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator~(const Tensor& x);

Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

/// Whether every |a - b| <= atol + rtol |b|, or a and b are the same infinity.
bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);

/// `a` where the condition holds, and `b` elsewhere.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

/// `value` where the mask is true, and `x` elsewhere. The result has the dtype of `x`.
Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);

/// Where `x` equals a bound, the gradient goes to `x`. A bound that is NaN gives NaN.
Tensor clamp(const Tensor& x, const Operand& low, const Operand& high);
Tensor clamp_min(const Tensor& x, const Operand& low);
Tensor clamp_max(const Tensor& x, const Operand& high);

/// In the last two dimensions, `tril` keeps what is on and below a diagonal, and `triu` what is on and above it. The
/// rest is zeroed. Diagonal 0 is the main one, and positive ones lie above it.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);

/// lengths [batch] -> [batch, time], true at the positions before each length
Tensor length_mask(const Tensor& lengths, int64_t time);

}  // namespace reel
