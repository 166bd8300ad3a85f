#pragma once

#include <reel/ops/logic.h>
#include <reel/ops/loss.h>
#include <reel/ops/reduce.h>

#include <cmath>

// Steps that the losses and the distributions share.
namespace reel {

inline Tensor reduce_losses(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::mean && losses.numel() > 0 ? mean(losses) : sum(losses);
}

inline bool leaves_unit_range(const Tensor& x) {
  return x.numel() > 0 && (min(detach(x)).item<double>() < 0 || max(detach(x)).item<double>() > 1);
}

/// a * b, except that 0 times an infinity in `b` is 0.
inline Tensor times_or_zero(const Tensor& a, const Tensor& b) {
  const bool is_finite = std::isfinite(sum(detach(b)).item<double>());
  return a * (is_finite ? b : where((a == 0) & isinf(b), 0, b));
}

}  // namespace reel
