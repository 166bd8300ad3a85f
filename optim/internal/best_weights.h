#pragma once

#include <reel/optim/internal/checkpoint.h>

namespace reel::optim {

/// A copy of the parameters and buffers.
NamedTensors copy_weights(const ParameterStore& params);

void assign_weights(const ParameterStore& params, const NamedTensors& weights);

/// The weights that `fit` leaves in the parameters.
struct ChosenWeights {
  NamedTensors weights;          ///< empty if the parameters stay as they are
  std::vector<int64_t> steps;    ///< as `FitReport::kept`
  std::optional<double> metric;  ///< if they were validated
};

/// Validates a run's weights, keeps the best in `RunState::kept`, and chooses those that the run ends with.
///
/// Weights are ranked by their cost, where lower is better. The cost is the metric, negated if the task maximises it.
/// Without a validation it is minus the step, so that later weights win.
class BestWeights {
 public:
  BestWeights(const ParameterStore& params, const Task<detail::LazyLoss>& task, int64_t most_kept, RunState& state)
      : params_(params), task_(task), most_kept_(most_kept), state_(state) {}

  /// Call it once the state has been loaded from a checkpoint.
  void note_resumed() { resumed_at_ = state_.step; }

  /// Validates the current weights, and returns the first rank's figures. Every rank must call it.
  Figures measure() const;

  /// Keeps the current weights if their `figures` are among the best. Returns whether they are a new best.
  bool consider(const Figures& figures);

  /// The best weights so far. Empty if none have been validated.
  NamedTensors so_far() const;

  /// The best weights so far or, with `try_current`, the current ones if they validate better. Every rank must call it.
  /// It leaves the state alone, or a paused run would differ from an uninterrupted one.
  ChosenWeights choose_at_pause(bool try_current) const;

  /// The mean of the kept weights, unless it validates worse than the best of them. Every rank must call it.
  ChosenWeights choose_at_end() const;

 private:
  bool has_best() const { return task_.validate && !state_.kept.empty(); }
  bool beats_best(double cost) const;
  double cost_of(const Figures& figures) const;
  std::optional<double> metric_of(double cost) const;
  double measure_cost(const NamedTensors& weights) const;
  double up_to_date_cost(const Kept& kept) const;

  const ParameterStore& params_;
  const Task<detail::LazyLoss>& task_;
  int64_t most_kept_;
  RunState& state_;
  int64_t resumed_at_ = 0;  // a step
};

}  // namespace reel::optim
