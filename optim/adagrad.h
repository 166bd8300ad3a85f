#pragma once

#include <reel/optim/optimizer.h>

namespace reel::optim {

struct AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;  ///< after n steps, the rate is divided by 1 + n * lr_decay
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  double max_grad_norm = 0;  ///< clips the global norm of the gradients to this; 0 does not clip
  Schedule schedule{};
  std::vector<Group> groups{};
};

/// Duchi, Hazan and Singer 2011: divides each gradient by the root of the sum of its squares so far.
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const Scope& params, const AdagradOptions& options = {});

 private:
  void apply(const Update& update) const override;

  AdagradOptions options_;
};

}  // namespace reel::optim
