#include <reel/core/creation.h>
#include <reel/core/internal/caveats.h>
#include <reel/core/internal/names.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/row_gradient.h>
#include <reel/core/internal/view.h>
#include <reel/core/profiler.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/cpu/reduce.h>
#include <reel/ops/cpu/scatter.h>
#include <reel/optim/internal/checks.h>
#include <reel/optim/optimizer.h>

#include <algorithm>
#include <cmath>

namespace reel::optim {
namespace {

using reel::detail::Access;
using reel::detail::Caveats;
using reel::detail::Rows;

constexpr int64_t most_skipped_in_a_row = 20;
constexpr int64_t steps_to_judge_a_share = 100;
constexpr int64_t most_skipped_percent = 5;

/// A parameter may go without a gradient for a few steps although the tape reads what it computed, as a rare expert
/// does in rollouts.
constexpr int64_t most_steps_cut_off = 10;

/// Added to the norm that clipping divides by, which may be 0.
constexpr double clipping_eps = 1e-6;

/// In f64, where the norm of any f32 gradient is finite.
double norm_of(const Gradients& gradients, const Parameter& p) {
  const Profiled profiled("gradient norm");
  const Rows* rows = Access::rows(gradients, p.value);
  const Tensor x = rows ? rows->values : gradients[p.value];
  return kernels::reduce(kernels::Reducer::norm, view::reshaped(x, {1, x.numel(), 1}), DType::f64).item<double>();
}

/// table[ids[i]] = values[i]
void put_rows(const Tensor& table, const Tensor& ids, const Tensor& values) {
  Shape strides = std::vector<int64_t>(values.dim(), 0);
  strides[0] = 1;
  kernels::scatter("step", kernels::Joining::assign, table, 0, view::strided(ids, values.shape(), strides), values);
}

std::string moment_name(const std::string& parameter, size_t i) { return fmt::format("{}.moment{}", parameter, i); }

bool is_in(const Group& group, const Parameter& p) {
  const auto is_here = [&](const std::string& name) { return is_under(name, group.prefix); };
  return (is_here(p.name) || std::ranges::any_of(p.aliases, is_here)) && (!group.where || group.where(p));
}

[[noreturn]] void fail_as_diverged(const std::string& count, const std::string& parameter) {
  throw Error(
      "step: training has diverged: {} had a gradient that was not finite{}. Look for a NaN in the data, or try a "
      "lower learning rate; `DetectAnomaly detect;` before the forward pass names the op",
      count, parameter.empty() ? "" : fmt::format(", the last time that of '{}'", parameter));
}

}  // namespace

bool may_be_cut_off(const Gradients& gradients, const Parameter& p) {
  const Caveats* caveats = Access::caveats(gradients);
  return caveats && caveats->read_untaped_result_of(p.value);
}

void check_guarded(const Gradients& gradients, const Parameter& p) {
  const Caveats* caveats = Access::caveats(gradients);
  const char* layer = caveats ? caveats->unguarded_layer(p.value) : nullptr;
  if (!layer) return;
  throw Error(
      "step: the gradient of '{}' passed {} under no guard, so that layer was not in training mode. Before the "
      "forward pass add `Training training(generator);` or, if this is meant, `Evaluation evaluation;`",
      p.name, layer);
}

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

Optimizer::~Optimizer() = default;

void Optimizer::set_lr(double lr) {
  check_not_negative("lr", lr);
  settings_.lr = lr;
}

std::map<std::string, std::string> Optimizer::settings() const {
  std::map<std::string, std::string> all{{"weight_decay", fmt::format("{}", settings_.weight_decay)},
                                         {"max_grad_norm", fmt::format("{}", settings_.max_grad_norm)},
                                         {"groups", fmt::format("{}", settings_.groups.size())}};
  for (const auto& [name, value] : settings_.others) all[name] = fmt::format("{}", value);
  for (size_t i = 0; i < settings_.groups.size(); ++i) {
    const Group& group = settings_.groups[i];
    all[fmt::format("group {}", i)] = fmt::format("'{}' with lr_scale {} and weight_decay {}", group.prefix,
                                                  group.lr_scale, group.weight_decay.value_or(settings_.weight_decay));
  }
  return all;
}

/// The parameters to update. Throws if one of the others should have been among them, or a gradient is not what was
/// meant.
std::vector<Parameter> Optimizer::reached_by(const Gradients& gradients) {
  std::vector<Parameter> reached;
  for (Parameter& p : root_.parameters()) {
    if (!p.value.is_tracked()) continue;
    if (!gradients.contains(p.value)) {
      reel::detail::check_not_replaced("step", p);
      const bool is_cut_off = !states_.contains(p.name) && may_be_cut_off(gradients, p);
      if (!is_cut_off) continue;
      ++steps_cut_off_[p.name];
      if (steps_cut_off_[p.name] < most_steps_cut_off) continue;
      throw Error(
          "step: '{0}' has had no gradient in {1} steps, since what the model computes from it is computed outside the "
          "tape, as in a constructor or above the Tape line. Compute that under the tape or, if it is not meant to "
          "learn, add params.freeze(\"{0}\");",
          p.name, most_steps_cut_off);
    }
    reel::detail::check_is_set("step", p);
    auto stand_in = reel::detail::Replaced::by_result;  // the gradient has shown that the model reads the parameter too
    Access::storage(p.value).registration->replaced.compare_exchange_strong(stand_in, reel::detail::Replaced::no);
    reel::detail::check_not_replaced("step", p);
    check_guarded(gradients, p);
    reached.push_back(std::move(p));
  }
  if (reached.empty()) throw Error("step: none of these gradients belongs to a parameter of this optimizer");
  return reached;
}

void Optimizer::skip(const Gradients& gradients, const std::vector<Parameter>& reached) {
  if (const Caveats* caveats = Access::caveats(gradients)) {
    for (const reel::detail::OldValue& buffer : caveats->buffers) buffer.write_back();
  }
  const auto spoilt =
      std::ranges::find_if(reached, [&](const Parameter& p) { return !std::isfinite(norm_of(gradients, p)); });
  if (spoilt != reached.end()) last_spoilt_ = spoilt->name;
  ++skipped_steps_;
  ++skipped_in_a_row_;
  if (skipped_in_a_row_ >= most_skipped_in_a_row) {
    fail_as_diverged(fmt::format("{} steps in a row", skipped_in_a_row_), last_spoilt_);
  }
}

void Optimizer::check_skipped_share() const {
  if (steps_ < steps_to_judge_a_share || 100 * skipped_steps_ <= most_skipped_percent * steps_) return;
  fail_as_diverged(fmt::format("{} of {} steps", skipped_steps_, steps_), last_spoilt_);
}

/// Applies the settings of the parameter's groups, and then this kind's rule.
void Optimizer::update_parameter(const Parameter& p, const Gradients& gradients, double gradient_scale, double lr) {
  State& state = states_[p.name];
  ++state.steps;
  while (state.moments.size() < moments_of(p)) {
    state.moments.push_back(full_like(p.value, settings_.first_moments));
  }
  double weight_decay = settings_.weight_decay;
  for (const Group& group : settings_.groups) {
    if (!is_in(group, p)) continue;
    lr *= group.lr_scale;
    weight_decay = group.weight_decay.value_or(weight_decay);
  }
  const Rows* rows = settings_.skips_zeros && weight_decay == 0 ? Access::rows(gradients, p.value) : nullptr;
  if (!rows) return apply({p.value, gradients[p.value], gradient_scale, lr, weight_decay, state});

  // Step a copy of the rows that were used, and put them back.
  const Tensor values = kernels::index_select(p.value, 0, rows->ids);
  State some{.steps = state.steps, .moments = {}};
  for (const Tensor& moment : state.moments) some.moments.push_back(kernels::index_select(moment, 0, rows->ids));
  apply({values, rows->values, gradient_scale, lr, weight_decay, some});
  put_rows(p.value, rows->ids, values);
  for (size_t i = 0; i < some.moments.size(); ++i) put_rows(state.moments[i], rows->ids, some.moments[i]);
}

StepReport Optimizer::step(const Gradients& gradients) {
  const std::vector<Parameter> reached = reached_by(gradients);
  StepReport report{.lr = settings_.lr * (settings_.schedule ? settings_.schedule(steps_) : 1)};
  check_not_negative("the scheduled lr", report.lr);
  for (const Parameter& p : reached) report.grad_norm = std::hypot(report.grad_norm, norm_of(gradients, p));
  report.skipped = !std::isfinite(report.grad_norm);
  ++steps_;
  if (report.skipped) skip(gradients, reached);
  if (report.skipped || steps_ == steps_to_judge_a_share) check_skipped_share();
  if (report.skipped) return report;

  skipped_in_a_row_ = 0;
  const double scale =
      settings_.max_grad_norm > 0 ? std::min(1.0, settings_.max_grad_norm / (report.grad_norm + clipping_eps)) : 1;
  for (const Parameter& p : reached) {
    const Profiled profiled("optimizer step");
    update_parameter(p, gradients, scale, report.lr);
  }
  return report;
}

NamedTensors Optimizer::state() const {
  NamedTensors tensors{{"lr", tensor<double>({settings_.lr}, {})},
                       {"steps of " + settings_.kind, tensor<int64_t>({steps_}, {})},
                       {"skipped_steps", tensor<int64_t>({skipped_steps_}, {})}};
  if (skipped_in_a_row_ > 0) tensors["skipped_in_a_row"] = tensor<int64_t>({skipped_in_a_row_}, {});
  for (const auto& [name, state] : states_) {
    tensors[name + ".steps"] = tensor<int64_t>({state.steps}, {});
    for (size_t i = 0; i < state.moments.size(); ++i) tensors[moment_name(name, i)] = state.moments[i];
  }
  return tensors;
}

void Optimizer::load_state(NamedTensors state) {
  const auto take = [&](const std::string& name, const Shape& shape = {}) {
    const auto entry = state.extract(name);
    if (!entry || entry.mapped().shape() != shape) {
      throw Error("optimizer: the state has no {} of shape {}", name, shape);
    }
    return entry.mapped();
  };
  if (!state.contains("steps of " + settings_.kind)) {
    throw Error("optimizer: the state is not that of {}", settings_.kind);
  }
  const Tensor lr = take("lr");
  const Tensor steps = take("steps of " + settings_.kind);
  const Tensor skipped_steps = take("skipped_steps");
  const int64_t skipped_in_a_row = state.contains("skipped_in_a_row") ? take("skipped_in_a_row").item<int64_t>() : 0;
  std::map<std::string, State> loaded;
  for (const Parameter& p : root_.parameters()) {
    if (!state.contains(p.name + ".steps")) continue;  // no gradient had reached it
    State& entry = loaded[p.name];
    entry.steps = take(p.name + ".steps").item<int64_t>();
    for (size_t i = 0; i < moments_of(p); ++i) {
      entry.moments.emplace_back(zeros_like(p.value)).assign(take(moment_name(p.name, i), p.value.shape()));
    }
  }
  if (!state.empty()) throw Error("optimizer: the state has {}, which this one does not keep", state.begin()->first);
  set_lr(lr.item<double>());
  steps_ = steps.item<int64_t>();
  skipped_steps_ = skipped_steps.item<int64_t>();
  skipped_in_a_row_ = skipped_in_a_row;
  states_ = std::move(loaded);
}

}  // namespace reel::optim
