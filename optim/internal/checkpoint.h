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

/// What a checkpoint holds besides the parameters and the optimizer.
struct RunState {
  std::map<std::string, std::string> settings;
  // The length and the machine of the latest call of `fit`.
  int64_t epochs = 0;
  int64_t steps = 0;
  int ranks = 1;
  int threads = 0;
  Precision precision = Precision::f32;

  // Where the run stands.
  int64_t epoch = 1;
  int64_t batch = 0;  ///< the next of this epoch
  int64_t step = 0;
  int64_t validated = 0;   ///< the step of the last validation
  int64_t since_best = 0;  ///< validations since the best one
  double weight = 0;
  double seconds = 0;
  Means since_validation{};
  Means since_log{};
  RunLog::Place log{};
  std::vector<Kept> kept{};  ///< best first
  Landmarks landmarks{};
};

void save_checkpoint(const std::string& path, const ParameterStore& params, const Optimizer& optimizer,
                     const NamedTensors& task_state, const RunState& state);

/// A checkpoint's file, opened and checked. Every error names the file.
class Checkpoint {
 public:
  explicit Checkpoint(std::string path);

  const std::string& path() const { return path_; }

  /// The state without the tensors of `kept`.
  const RunState& state() const { return state_; }

  /// Throws unless its run has these settings, and an optimizer like this one.
  void check_same(const std::map<std::string, std::string>& settings, const Optimizer& optimizer) const;

  /// The optimizer's learning rate, before the schedule's factor.
  std::optional<double> lr() const;

  /// If the checkpoint does not fit these, it throws and changes nothing.
  RunState load(const ParameterStore& params, Optimizer& optimizer, const NamedTensors& task_state) const;

 private:
  std::string path_;
  safetensors::Contents contents_;
  RunState state_;
};

}  // namespace reel::optim
