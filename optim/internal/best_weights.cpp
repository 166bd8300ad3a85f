#include <reel/core/creation.h>
#include <reel/core/mode.h>
#include <reel/core/tape.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/shape.h>
#include <reel/optim/internal/best_weights.h>
#include <reel/optim/internal/link.h>

#include <algorithm>
#include <cmath>

namespace reel::optim {
namespace {

NamedTensors mean_of(const std::vector<Kept>& kept) {
  NamedTensors mean = kept[0].weights;
  for (auto& [name, x] : mean) {
    if (!is_floating(x.dtype())) continue;  // a counter keeps its value from the best weights
    for (size_t i = 1; i < kept.size(); ++i) x += kept[i].weights.at(name);
    x /= std::ssize(kept);
  }
  return mean;
}

std::vector<int64_t> sorted_steps(const std::vector<Kept>& kept) {
  std::vector<int64_t> steps(kept.size());
  std::ranges::transform(kept, steps.begin(), &Kept::step);
  std::ranges::sort(steps);
  return steps;
}

}  // namespace

NamedTensors copy_weights(const ParameterStore& params) {
  NamedTensors weights;
  for (const Parameter& p : params.state()) weights[p.name] = clone(detach(p.value));
  return weights;
}

void assign_weights(const ParameterStore& params, const NamedTensors& weights) {
  for (const auto& [name, x] : weights) params[name].assign(x);
}

Figures BestWeights::measure() const {
  broadcast(params_);  // each rank has kept buffers of its own
  if (!task_.validate) return {};
  const NoGrad no_grad;
  const Evaluation evaluation;
  Figures figures = task_.validate();
  if (!figures.contains(task_.metric)) throw Error("fit: validation gave no figure named '{}'", task_.metric);
  return all_sum(rank() == 0 ? figures : Figures());
}

bool BestWeights::consider(const Figures& figures) {
  const double cost = cost_of(figures);
  const bool is_best = beats_best(cost);
  // On a tie the later weights rank first, having trained longer, but they do not count as a new best.
  const auto place = std::ranges::lower_bound(state_.kept, cost, {}, &Kept::cost);
  if (std::isfinite(cost) && place - state_.kept.begin() < most_kept_) {
    state_.kept.insert(place, {state_.step, cost, copy_weights(params_)});
    if (std::ssize(state_.kept) > most_kept_) state_.kept.pop_back();
  }
  return is_best;
}

NamedTensors BestWeights::so_far() const { return has_best() ? state_.kept[0].weights : NamedTensors(); }

ChosenWeights BestWeights::choose_at_pause(bool try_current) const {
  ChosenWeights current{{}, {state_.step}, {}};
  if (try_current) {
    const double cost = cost_of(measure());
    current.metric = metric_of(cost);
    if (beats_best(cost)) return current;
  }
  if (!has_best()) return current;
  const Kept& best = state_.kept[0];
  return {best.weights, {best.step}, metric_of(up_to_date_cost(best))};
}

ChosenWeights BestWeights::choose_at_end() const {
  if (state_.kept.empty()) throw Error("training has diverged: no validation gave a finite {}", task_.metric);
  const Kept& best = state_.kept[0];
  const double best_cost = up_to_date_cost(best);
  if (state_.kept.size() > 1) {
    const NamedTensors mean = mean_of(state_.kept);
    const double mean_cost = measure_cost(mean);
    if (mean_cost <= best_cost) return {mean, sorted_steps(state_.kept), metric_of(mean_cost)};
  }
  return {best.weights, {best.step}, metric_of(best_cost)};
}

bool BestWeights::beats_best(double cost) const {
  return std::isfinite(cost) && (state_.kept.empty() || cost < state_.kept[0].cost);
}

double BestWeights::cost_of(const Figures& figures) const {
  if (!task_.validate) return -static_cast<double>(state_.step);
  return task_.maximize ? -figures.at(task_.metric) : figures.at(task_.metric);
}

std::optional<double> BestWeights::metric_of(double cost) const {
  if (!task_.validate) return std::nullopt;
  return task_.maximize ? -cost : cost;
}

/// Validates `weights`, and then puts the current ones back.
double BestWeights::measure_cost(const NamedTensors& weights) const {
  const NamedTensors current = copy_weights(params_);
  assign_weights(params_, weights);
  const double cost = cost_of(measure());
  assign_weights(params_, current);
  return cost;
}

/// A cost from before the run was resumed is measured again, in case the validation has changed.
double BestWeights::up_to_date_cost(const Kept& kept) const {
  return task_.validate && kept.step <= resumed_at_ ? measure_cost(kept.weights) : kept.cost;
}

}  // namespace reel::optim
