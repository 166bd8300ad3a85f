#pragma once

#include <reel/optim/optimizer.h>

namespace reel::optim {

struct PlateauOptions {
  bool maximize = false;
  double factor = 0.1;
  int64_t patience = 10;    ///< with 10, the 11th validation in a row without a new best lowers the rate
  double threshold = 1e-4;  ///< a new best must beat the old one by this fraction of it
  int64_t cooldown = 0;     ///< validations after the rate is lowered that do not count towards `patience`
  double min_lr = 0;
};

/// Lowers an optimizer's rate when a metric stops improving: PyTorch's ReduceLROnPlateau.
class Plateau {
 public:
  explicit Plateau(Optimizer& optimizer, const PlateauOptions& options = {});

  /// Takes a validation's metric, and tells whether it lowered the rate.
  bool step(double metric);

  /// Its own tensors, not copies. To resume, save them and later `assign` to them, or give them to `fit` as
  /// `Task::state`.
  NamedTensors state() const {
    return {{"plateau.best", best_}, {"plateau.waited", waited_}, {"plateau.cooling", cooling_}};
  }

 private:
  Optimizer& optimizer_;
  PlateauOptions options_;
  Tensor best_, waited_, cooling_;
};

}  // namespace reel::optim
