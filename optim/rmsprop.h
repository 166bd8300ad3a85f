#pragma once

#include <reel/optim/optimizer.h>

namespace reel::optim {

struct RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;  ///< the decay of the running means
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;     ///< takes the variance in place of the mean square
  double max_grad_norm = 0;  ///< clips the global norm of the gradients to this; 0 does not clip
  Schedule schedule{};
  std::vector<Group> groups{};
};

/// Tieleman and Hinton 2012: divides each gradient by the root of a running mean of its square.
class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const Scope& params, const RMSpropOptions& options = {});

 private:
  void apply(const Update& update) const override;

  RMSpropOptions options_;
};

}  // namespace reel::optim
