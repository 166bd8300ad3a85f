#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/cumulative.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/sampling.h>
#include <reel/ops/shape.h>
#include <reel/ops/sort.h>

namespace reel {

Tensor multinomial(const Tensor& weights, int64_t count, Generator& generator, bool replacement) {
  const OpCall call(weights);
  check_floats("multinomial", {weights});
  const int64_t last = resolve_dim("multinomial", -1, weights.shape());
  const int64_t needed = replacement ? 1 : count;
  const Tensor rates = cast(detach(weights), DType::f64);
  if (count < 1) throw Error("multinomial: the count must be positive, not {}", count);
  if (!all(isfinite(rates) & (rates >= 0)).item<bool>() || !all(sum(rates > 0, last) >= needed).item<bool>()) {
    throw Error("multinomial: the weights must be finite and at least 0, with {} above 0 in each row", needed);
  }
  if (replacement) {
    const Tensor sums = cumsum(rates / amax(rates, last, true), last);  // in these units, no sum overflows
    return kernels::draw_by_sums(sums, rand(resized(rates.shape(), last, count), generator, DType::f64));
  }
  // Each class waits an exponential time at its own rate, and they are drawn as they arrive.
  constexpr double shortest_wait = 1e-17;  // a draw of 0 must not divide by 0
  return topk(rates / maximum(-log1p(-rand_like(rates, generator)), shortest_wait), count).indices;
}

}  // namespace reel
