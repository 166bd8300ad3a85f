#include <reel/core/creation.h>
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

std::string moment_name(const std::string& parameter, size_t i) { return fmt::format("{}.moment{}", parameter, i); }

}  // namespace

Optimizer::Optimizer(const ParameterStore& params, size_t moments, double lr, double max_grad_norm, Schedule schedule)
    : root_(params.root()), moments_(moments), max_grad_norm_(max_grad_norm), schedule_(std::move(schedule)) {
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
    while (state.moments.size() < moments_) state.moments.push_back(zeros_like(p.value));
    apply({p.value, gradients[p.value], scale, report.lr, state});
  }
  return report;
}

NamedTensors Optimizer::state_dict() const {
  NamedTensors tensors{{"lr", tensor<double>({lr_}, {})},
                       {"steps", tensor<int64_t>({steps_}, {})},
                       {"skipped_steps", tensor<int64_t>({skipped_steps_}, {})}};
  for (const auto& [name, state] : state_) {
    tensors[name + ".steps"] = tensor<int64_t>({state.steps}, {});
    for (size_t i = 0; i < moments_; ++i) tensors[moment_name(name, i)] = state.moments[i];
  }
  return tensors;
}

void Optimizer::load_state_dict(NamedTensors state) {
  const auto take = [&](const std::string& name, const Shape& shape = {}) {
    const auto entry = state.extract(name);
    if (!entry || entry.mapped().shape() != shape)
      throw Error("optimizer: the state has no {} of shape {}", name, shape);
    return entry.mapped();
  };
  const Tensor lr = take("lr"), steps = take("steps"), skipped_steps = take("skipped_steps");
  std::map<std::string, State> loaded;
  for (const Parameter& p : root_.parameters()) {
    if (!state.contains(p.name + ".steps")) continue;  // no gradient had reached it
    State& entry = loaded[p.name] = {take(p.name + ".steps").item<int64_t>(), {}};
    for (size_t i = 0; i < moments_; ++i) {
      entry.moments.emplace_back(zeros_like(p.value)).assign(take(moment_name(p.name, i), p.value.shape()));
    }
  }
  if (!state.empty()) throw Error("optimizer: the state has {}, which this one does not keep", state.begin()->first);
  set_lr(lr.item<double>());
  steps_ = steps.item<int64_t>();
  skipped_steps_ = skipped_steps.item<int64_t>();
  state_ = std::move(loaded);
}

}  // namespace reel::optim
