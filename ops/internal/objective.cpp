#include <reel/core/creation.h>
#include <reel/ops/internal/objective.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

namespace reel {

using detail::Sweep;
using detail::TapeState;

Tensor random_direction(const Shape& shape, Generator& generator) {
  const Tensor draws = rand(shape, generator, DType::f64);
  return where(draws < 0.5, draws - 1, draws);
}

Tensor Objective::weights_for(const Tensor& outputs) {
  Generator fixed(1);
  return outputs.numel() == 1 ? ones_like(outputs) : random_direction(outputs.shape(), fixed);
}

Tensor Objective::call(const std::vector<Tensor>& x) const {
  const detail::Replay replay(modes_);
  return function_(x);
}

Objective::Recorded Objective::record(Tape& tape) const {
  Recorded result;
  std::vector<Tensor> x = inputs;
  for (Tensor& input : x) {
    if (holds_floats(input)) result.watched.push_back(input = tape.watch(input));
  }
  Tensor& y = result.outputs = call(x);
  // With a bend, the last op's upstream gradient varies too, and its derivative has to be right in that.
  if (order > 1) y = y + sin(y) / 2;
  for (int k = 1; k < order && y.is_tracked(); ++k) {
    std::vector<Tensor> parts = tape.grad(y, result.watched, {.create_graph = true, .upstream = weights_for(y)});
    for (Tensor& part : parts) part = flatten(part);
    y = cat(parts);
  }
  return result;
}

Tensor Objective::outputs() const {
  if (order == 1) return clone(call(inputs));  // they may be views of the inputs
  Tape tape;
  return detach(record(tape).outputs);
}

std::vector<Tensor> Objective::gradients(const Recorded& recorded, Route route,
                                         const Sweep::Inspector& inspector) const {
  TapeState& tape = *TapeState::innermost;
  std::vector<size_t> nodes(recorded.watched.size());
  for (size_t k = 0; k < nodes.size(); ++k) nodes[k] = tape.node_of("gradcheck", recorded.watched[k]);
  const size_t output = tape.node_of("gradcheck", recorded.outputs);
  Tensor upstream = upstream_scale * weights_for(recorded.outputs);
  tape.track(upstream);

  std::optional<NoGrad> no_grad;
  if (route != Route::recorded) no_grad.emplace();
  Sweep sweep(tape, route == Route::recorded ? Sweep::Mode::record : Sweep::Mode::consume, nodes);
  sweep.inspector = inspector;
  const double start = route == Route::accumulating ? 1 : 0;
  for (size_t k = 0; start != 0 && k < nodes.size(); ++k) sweep.seed(nodes[k], full_like(recorded.watched[k], start));
  if (output != TapeState::no_node) sweep.seed(output, upstream);
  sweep.run();

  std::vector<Tensor> result(inputs.size());
  for (size_t k = 0, next = 0; k < inputs.size(); ++k) {
    if (!holds_floats(inputs[k])) continue;
    const Tensor& found = sweep.gradient(nodes[next++]);
    result[k] = found.defined() ? (start - detach(found)) / -upstream_scale : zeros_like(inputs[k]);
  }
  return result;
}

std::vector<Tensor> Objective::gradients(Route route) const {
  Tape tape;
  return gradients(record(tape), route);
}

}  // namespace reel
