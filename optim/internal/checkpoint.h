#pragma once

#include <reel/core/internal/safetensors_format.h>
#include <reel/optim/fit.h>
#include <reel/optim/internal/landmarks.h>
#include <reel/optim/internal/run_log.h>

namespace reel::optim {

/// Weighted means, by name.
struct Means {
  Figures sums;
  Figures weights;

  void add(const std::string& name, double value, double weight) {
    sums[name] += value * weight;
    weights[name] += weight;
  }

  Figures means() const {
    Figures result = sums;
    for (auto& [name, value] : result) value /= weights.at(name);
    return result;
  }
};

/// The weights at one validation.
struct Kept {
  int64_t step = 0;
  double cost = 0;  ///< lower is better
  NamedTensors weights;
};

/// All of a run that is not in the parameters or the optimizer. Its random numbers follow from the epoch and the step.
struct RunState {
  std::map<std::string, std::string> settings;
  int64_t epochs = 0, steps = 0;  ///< with the next three, as they were for the latest part of the run
  int ranks = 1, threads = 0;
  Precision precision = Precision::f32;
  int64_t epoch = 1;
  int64_t batch = 0;  ///< the next of this epoch
  int64_t step = 0;
  int64_t validated = 0;   ///< the step of the last validation
  int64_t since_best = 0;  ///< validations
  double weight = 0;
  double seconds = 0;
  Means since_validation{}, since_log{};
  RunLog::Place log{};
  std::vector<Kept> kept{};  ///< best first
  Landmarks landmarks{};
};

void save_checkpoint(const std::string& path, const ParameterStore& params, const Optimizer& optimizer,
                     const NamedTensors& task_state, const RunState& state);

/// A checkpoint's file, opened and checked. Its errors name it.
class Checkpoint {
 public:
  explicit Checkpoint(std::string path);

  /// Without its kept weights.
  const RunState& state() const { return state_; }

  /// Throws unless its run has these settings, and an optimizer like this one.
  void check_same(const std::map<std::string, std::string>& settings, const Optimizer& optimizer) const;

  /// The optimizer's, before the schedule's factor.
  std::optional<double> lr() const;

  /// Changes nothing if it does not fit.
  RunState load(const ParameterStore& params, Optimizer& optimizer, const NamedTensors& task_state) const;

 private:
  std::string path_;
  safetensors::Contents contents_;
  RunState state_;
};

}  // namespace reel::optim
