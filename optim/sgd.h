#pragma once

#include <reel/optim/optimizer.h>

namespace reel::optim {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  double max_grad_norm = 0;  ///< clips the global norm of the gradients to this; 0 does not clip
  Schedule schedule{};
  std::vector<Group> groups{};
};

/// Stochastic gradient descent, with PyTorch's form of momentum.
class SGD : public Optimizer {
 public:
  explicit SGD(const Scope& params, const SGDOptions& options = {});

 private:
  void apply(const Update& update) const override;

  SGDOptions options_;
};

}  // namespace reel::optim
