#pragma once

#include <reel/core/parameters.h>
#include <reel/core/safetensors.h>

namespace reel::optim {

/// An exponential moving average of a model's parameters, which starts at their values now. Buffers are left out.
class MovingAverage {
 public:
  explicit MovingAverage(const Scope& params, double decay = 0.999);

  /// average = decay * average + (1 - decay) * parameter. Call it after each step.
  void update();

  /// Swaps the parameters' values with the averages. Call it before validating or saving, and again before training on.
  void swap();

  /// Its own tensors, not copies. To resume, save them and later `assign` to them, or give them to `fit` as
  /// `Task::state`.
  NamedTensors state() const;

 private:
  std::vector<std::pair<Parameter, Tensor>> averages_;
  double decay_;
};

}  // namespace reel::optim
