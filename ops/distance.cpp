#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/core/precision.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/distance.h>
#include <reel/ops/distance.h>
#include <reel/ops/internal/batches.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/matmul.h>
#include <reel/ops/reduce.h>

#include <cmath>

namespace reel {
namespace {

/// A row's gradient is the sum of its differences from the other rows, each weighted by g / distance.
void add_distance_gradients(Backward& b, const Tensor& left, const Tensor& right, const Tensor& y) {
  if (y.numel() == 0) return;
  const PrecisionGuard unrounded(Precision::f32);
  const Tensor weights = b.grad() / where(y == 0, INFINITY, y);
  const Tensor centre = mean(detach(right), -2, true);  // the products below cancel less about it
  const Tensor u = left - centre;
  const Tensor v = right - centre;
  if (b.needs(0)) b.add(0, sum(weights, -1, true) * u - matmul(weights, v));
  if (b.needs(1)) b.add(1, unsqueeze(sum(weights, -2), -1) * v - matmul(transposed(weights), u));
}

}  // namespace

Tensor cdist(const Tensor& a, const Tensor& b, double p) {
  const OpCall call(a, b);
  check_floats("cdist", {a, b});
  if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1)) {
    throw Error("cdist: rows [..., n, size] need rows [..., m, size], but got {} and {}", a.shape(), b.shape());
  }
  if (!(p > 0)) throw Error("cdist: p must be above 0, not {}", p);
  const Shape batch = broadcast_shapes("cdist", batch_of(a), batch_of(b));
  if (p != 2 && a.size(-1) > 0) return vector_norm(unsqueeze(a, -2) - unsqueeze(b, -3), p, -1);
  const Profiled profiled("cdist");
  const Tensor left = with_batch(a, batch);
  const Tensor right = with_batch(b, batch);
  const auto stacked = [&](const Tensor& x) { return view::reshaped(x, {batch.numel(), x.size(-2), x.size(-1)}); };
  const Tensor y = view::reshaped(kernels::euclidean_distances(stacked(left), stacked(right)),
                                  with_matrix(batch, a.size(-2), b.size(-2)));
  return record("cdist", {left, right}, y, saving(left, right, y), add_distance_gradients);
}

}  // namespace reel
