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

  /// Exchanges the parameters' values with the averages: once to validate or save with those, and again to go on.
  void swap();

  /// Shares its tensors: save them, and `assign` to them to resume, or give them to `fit` as `Task::state`.
  NamedTensors state() const;

 private:
  std::vector<std::pair<Parameter, Tensor>> averages_;
  double decay_;
};

}  // namespace reel::optim
