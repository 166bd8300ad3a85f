#pragma once

#include <reel/core/internal/anomaly.h>
#include <reel/core/internal/setting.h>

// Helpers for ops that return a view of their whole input.
namespace reel {

/// Tells the tape that `y`, which an op has just returned, is the op's only input, as it is or with its last two
/// dimensions swapped. Backward may then skip the op.
inline void note_view(const Tensor& y, bool is_transposed) {
  detail::TapeState* tape = detail::TapeState::recording();
  if (!tape || !y.is_tracked()) return;
  tape->nodes.back().view_of = tape->inputs.back();
  tape->nodes.back().is_transposed = is_transposed;
}

/// The result of an op that has nothing to do. It is not `x` itself, since it has a gradient and hooks of its own, and
/// is a constant under NoGrad.
inline Tensor unchanged(const char* op, const Tensor& x) {
  const Setting makes_no_anomaly(detail::detecting_anomalies, false);
  Tensor y = record(op, {x}, x, saving(), [](Backward& b) { b.add(0, b.grad()); });
  note_view(y, false);
  return y;
}

}  // namespace reel
