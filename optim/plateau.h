#pragma once

#include <reel/optim/optimizer.h>

namespace reel::optim {

struct PlateauOptions {
  bool maximize = false;
  double factor = 0.1;
  int64_t patience = 10;    ///< so many reports without a new best pass, and the next lowers the rate
  double threshold = 1e-4;  ///< the share of the best by which a new one has to beat it
  int64_t cooldown = 0;     ///< so many reports after a cut do not count
  double min_lr = 0;
};

/// Lowers an optimizer's rate when a metric stops improving: PyTorch's ReduceLROnPlateau.
class Plateau {
 public:
  explicit Plateau(Optimizer& optimizer, const PlateauOptions& options = {});

  /// Takes a validation's metric, and tells whether it lowered the rate.
  bool step(double metric);

  /// Shares its tensors: save them, and `assign` to them to resume, or give them to `fit` as `Task::state`.
  NamedTensors state() const {
    return {{"plateau.best", best_}, {"plateau.waited", waited_}, {"plateau.cooling", cooling_}};
  }

 private:
  Optimizer& optimizer_;
  PlateauOptions options_;
  Tensor best_, waited_, cooling_;
};

}  // namespace reel::optim
