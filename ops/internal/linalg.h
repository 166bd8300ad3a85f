#pragma once

#include <reel/ops/internal/checks.h>

// What the solvers of linalg.h share with its decompositions.
namespace reel::linalg {

inline void check_matrices(const char* op, const Tensor& a) {
  check_floats(op, {a});
  if (a.dim() < 2) throw Error("{}: shape {} holds no matrix", op, a.shape());
}

inline void check_square(const char* op, const Tensor& a) {
  check_matrices(op, a);
  if (a.size(-2) != a.size(-1)) throw Error("{}: the matrices must be square, not {}", op, a.shape());
}

/// The x with a x = b for a triangular `a`, which broadcasts to the batch of `b`. It checks nothing, so in a derivative
/// a singular matrix gives a gradient that is not finite.
Tensor substitute(const Tensor& a, const Tensor& b, bool is_upper, bool has_unit_diagonal = false);

}  // namespace reel::linalg
