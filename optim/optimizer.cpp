#include <reel/core/internal/view.h>
#include <reel/core/profiler.h>
#include <reel/ops/cpu/reduce.h>
#include <reel/optim/internal/checks.h>
#include <reel/optim/optimizer.h>

#include <cmath>

namespace reel::optim {
namespace {

/// In f64, where the norm of any f32 gradient is finite.
double norm_of(const Tensor& x) {
  const Profiled profiled("gradient norm");
  return kernels::reduce(kernels::Reducer::norm, view::reshaped(x, {1, x.numel(), 1}), DType::f64).item<double>();
}

}  // namespace

Optimizer::Optimizer(const ParameterStore& params, double lr, double max_grad_norm, Schedule schedule)
    : root_(params.root()), max_grad_norm_(max_grad_norm), schedule_(std::move(schedule)) {
  set_lr(lr);
  check_not_negative("max_grad_norm", max_grad_norm);
}

void Optimizer::set_lr(double lr) {
  check_not_negative("lr", lr);
  lr_ = lr;
}

StepReport Optimizer::step(const Gradients& gradients) {
  std::vector<Parameter> reached = root_.parameters();
  std::erase_if(reached, [&](const Parameter& p) { return !p.value.is_tracked() || !gradients.contains(p.value); });
  if (reached.empty()) throw Error("step: none of these gradients belongs to a parameter of this optimizer");

  StepReport report{.lr = lr_ * (schedule_ ? schedule_(steps_) : 1)};
  check_not_negative("the scheduled lr", report.lr);
  for (const Parameter& p : reached) report.grad_norm = std::hypot(report.grad_norm, norm_of(gradients[p.value]));
  report.skipped = !std::isfinite(report.grad_norm);
  ++steps_;
  if (report.skipped) {
    ++skipped_steps_;
    return report;
  }
  const double scale = max_grad_norm_ > 0 ? std::min(1.0, max_grad_norm_ / (report.grad_norm + 1e-6)) : 1;
  for (const Parameter& p : reached) {
    const Profiled profiled("optimizer step");
    State& state = state_[p.name];
    ++state.steps;
    apply({p.value, gradients[p.value], scale, report.lr, state});
  }
  return report;
}

}  // namespace reel::optim
