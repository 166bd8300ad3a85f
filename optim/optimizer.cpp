#include <reel/core/creation.h>
#include <reel/core/internal/names.h>
#include <reel/core/internal/view.h>
#include <reel/core/profiler.h>
#include <reel/ops/cpu/reduce.h>
#include <reel/optim/internal/checks.h>
#include <reel/optim/optimizer.h>

#include <algorithm>
#include <cmath>

namespace reel::optim {
namespace {

/// In f64, where the norm of any f32 gradient is finite.
double norm_of(const Tensor& x) {
  const Profiled profiled("gradient norm");
  return kernels::reduce(kernels::Reducer::norm, view::reshaped(x, {1, x.numel(), 1}), DType::f64).item<double>();
}

std::string moment_name(const std::string& parameter, size_t i) { return fmt::format("{}.moment{}", parameter, i); }

bool is_in(const Group& group, const Parameter& p) {
  const auto is_here = [&](const std::string& name) { return is_under(name, group.prefix); };
  return (is_here(p.name) || std::ranges::any_of(p.aliases, is_here)) && (!group.where || group.where(p));
}

}  // namespace

Optimizer::Optimizer(const Scope& params, Settings settings) : root_(params), settings_(std::move(settings)) {
  check_not_negative("lr", settings_.lr);
  check_not_negative("weight_decay", settings_.weight_decay);
  check_not_negative("max_grad_norm", settings_.max_grad_norm);
  for (const Group& group : settings_.groups) {
    check_not_negative("lr_scale", group.lr_scale);
    check_not_negative("weight_decay", group.weight_decay.value_or(0));
    if (std::ranges::none_of(params.parameters(), [&](const Parameter& p) { return is_in(group, p); })) {
      throw Error("optimizer: the group with the prefix '{}' has no parameter", group.prefix);
    }
  }
}

void Optimizer::set_lr(double lr) {
  check_not_negative("lr", lr);
  settings_.lr = lr;
}

StepReport Optimizer::step(const Gradients& gradients) {
  std::vector<Parameter> reached = root_.parameters();
  std::erase_if(reached, [&](const Parameter& p) { return !p.value.is_tracked() || !gradients.contains(p.value); });
  if (reached.empty()) throw Error("step: none of these gradients belongs to a parameter of this optimizer");

  StepReport report{.lr = settings_.lr * (settings_.schedule ? settings_.schedule(steps_) : 1)};
  check_not_negative("the scheduled lr", report.lr);
  for (const Parameter& p : reached) report.grad_norm = std::hypot(report.grad_norm, norm_of(gradients[p.value]));
  report.skipped = !std::isfinite(report.grad_norm);
  ++steps_;
  if (report.skipped) {
    ++skipped_steps_;
    return report;
  }
  const double scale =
      settings_.max_grad_norm > 0 ? std::min(1.0, settings_.max_grad_norm / (report.grad_norm + 1e-6)) : 1;
  for (const Parameter& p : reached) {
    const Profiled profiled("optimizer step");
    State& state = states_[p.name];
    ++state.steps;
    while (state.moments.size() < settings_.moments) state.moments.push_back(zeros_like(p.value));
    double lr = report.lr, weight_decay = settings_.weight_decay;
    for (const Group& group : settings_.groups) {
      if (is_in(group, p)) lr *= group.lr_scale, weight_decay = group.weight_decay.value_or(weight_decay);
    }
    apply({p.value, gradients[p.value], scale, lr, weight_decay, state});
  }
  return report;
}

NamedTensors Optimizer::state() const {
  NamedTensors tensors{{"lr", tensor<double>({settings_.lr}, {})},
                       {"steps of " + settings_.kind, tensor<int64_t>({steps_}, {})},
                       {"skipped_steps", tensor<int64_t>({skipped_steps_}, {})}};
  for (const auto& [name, state] : states_) {
    tensors[name + ".steps"] = tensor<int64_t>({state.steps}, {});
    for (size_t i = 0; i < settings_.moments; ++i) tensors[moment_name(name, i)] = state.moments[i];
  }
  return tensors;
}

void Optimizer::load_state(NamedTensors state) {
  const auto take = [&](const std::string& name, const Shape& shape = {}) {
    const auto entry = state.extract(name);
    if (!entry || entry.mapped().shape() != shape)
      throw Error("optimizer: the state has no {} of shape {}", name, shape);
    return entry.mapped();
  };
  if (!state.contains("steps of " + settings_.kind))
    throw Error("optimizer: the state is not that of {}", settings_.kind);
  const Tensor lr = take("lr"), steps = take("steps of " + settings_.kind), skipped_steps = take("skipped_steps");
  std::map<std::string, State> loaded;
  for (const Parameter& p : root_.parameters()) {
    if (!state.contains(p.name + ".steps")) continue;  // no gradient had reached it
    State& entry = loaded[p.name] = {take(p.name + ".steps").item<int64_t>(), {}};
    for (size_t i = 0; i < settings_.moments; ++i) {
      entry.moments.emplace_back(zeros_like(p.value)).assign(take(moment_name(p.name, i), p.value.shape()));
    }
  }
  if (!state.empty()) throw Error("optimizer: the state has {}, which this one does not keep", state.begin()->first);
  set_lr(lr.item<double>());
  steps_ = steps.item<int64_t>();
  skipped_steps_ = skipped_steps.item<int64_t>();
  states_ = std::move(loaded);
}

}  // namespace reel::optim
