#pragma once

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
  int64_t skipped_in_a_row = 0;
  double weight = 0;
  double seconds = 0;
  Means since_validation{}, since_log{};
  RunLog::Sizes log{};
  std::vector<Kept> kept{};  ///< best first
  Landmarks landmarks{};
};

void save_checkpoint(const std::string& path, const ParameterStore& params, const Optimizer& optimizer,
                     const NamedTensors& task_state, const RunState& state);

/// Without its kept weights.
RunState read_state(const std::string& path);

/// Throws unless the run there has these `settings`.
RunState load_checkpoint(const std::string& path, const ParameterStore& params, Optimizer& optimizer,
                         const NamedTensors& task_state, const std::map<std::string, std::string>& settings);

}  // namespace reel::optim
