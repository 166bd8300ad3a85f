#include <reel/core/creation.h>
#include <reel/core/internal/widening.h>
#include <reel/ops/cpu/flow.h>
#include <reel/ops/internal/gradcheck/objective.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

namespace reel::checking {

Tensor random_direction(const Shape& shape, Generator& generator) {
  const Tensor draws = rand(shape, generator, DType::f64);
  return draws - (draws < 0.5);
}

Tensor scales_of(const Tensor& x) {
  const Tensor sizes = where(isfinite(x), abs(detach(x)), 0);
  const auto usual = mean(sizes).item<double>();
  const Tensor scales = maximum(sizes, usual > 0 ? std::min(usual, 1.0) : 1.0);
  return minimum(scales, sqrt(scales));
}

Tensor Objective::weights_for(const Tensor& outputs) {
  Generator fixed(1);
  return outputs.numel() == 1 ? ones_like(outputs) : cast(random_direction(outputs.shape(), fixed), outputs.dtype());
}

Tensor Objective::outputs() const {
  if (detail::is_widening()) detail::Widening::current->collect();
  if (order > 1) return detach(Pass(*this).outputs());
  const detail::Replay replay(modes);
  return clone(call(tensors));  // they may be views of the tensors
}

Pass::Pass(const Objective& objective, TapeState::Tracer tracer) : replay_(objective.modes) {
  state_.trusts_derivatives = true;
  state_.tracer = std::move(tracer);
  for (const Tensor& x : objective.tensors) {
    watched_.push_back(tape_.watch(x));
    nodes_.push_back(state_.node_of("gradcheck", watched_.back()));
  }
  Tensor y = objective.call(watched_);
  // A nonlinear term makes the last op's upstream gradient vary too, which tests the derivative with respect to it.
  if (objective.order > 1) y = y + sin(y) / 2;
  for (int k = 1; k < objective.order && y.is_tracked(); ++k) {
    Tensors parts = tape_.grad(y, watched_, {.create_graph = true, .upstream = Objective::weights_for(y)});
    for (Tensor& part : parts) part = flatten(part);
    y = cat(parts);
  }
  outputs_ = y;
  state_.tracer = nullptr;
}

Tensors Pass::gradients(Route route, const Sweep::Inspector& inspector) {
  const size_t output = state_.node_of("gradcheck", outputs_);
  Tensor upstream = Objective::upstream_scale * Objective::weights_for(outputs_);
  state_.track(upstream);

  std::optional<NoGrad> no_grad;
  if (route != Route::recorded) no_grad.emplace();
  Sweep sweep(state_, route == Route::recorded ? Sweep::Mode::record : Sweep::Mode::consume, nodes_);
  sweep.inspector = inspector;
  const double start = route == Route::accumulating ? 1 : 0;
  if (start != 0) {
    for (size_t k = 0; k < nodes_.size(); ++k) sweep.seed(nodes_[k], full_like(watched_[k], start));
  }
  if (output != TapeState::no_node) sweep.seed(output, upstream);
  sweep.run();

  Tensors result;
  for (size_t node : nodes_) {
    const Tensor found = std::move(sweep.gradient(node));
    result.push_back(found.defined() ? (start - detach(found)) / -Objective::upstream_scale : Tensor());
  }
  return result;
}

void Displacement::add(const Tensor& x, const Tensor& direction) {
  parts_.push_back({detach(x), clone(detach(x)), contiguous(direction)});
}

void Displacement::move_to(double step) {
  for (const auto& [x, centre, direction] : parts_) {
    if (step == 0) {
      x.assign(centre);
    } else {
      kernels::move_along(centre, direction, step, x);
    }
  }
}

}  // namespace reel::checking
