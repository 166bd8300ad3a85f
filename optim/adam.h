#pragma once

#include <reel/optim/optimizer.h>

#include <optional>

namespace reel::optim {

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  std::optional<double> weight_decay{};  ///< by default 0 for Adam, and 0.01 for AdamW
  double max_grad_norm = 0;              ///< clips the global norm of the gradients to this; 0 does not clip
  Schedule schedule{};
  std::vector<Group> groups{};
};

/// Kingma and Ba 2015. Weight decay is added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(const Scope& params, const AdamOptions& options = {}) : Adam(params, options, false) {}

 protected:
  Adam(const Scope& params, const AdamOptions& options, bool decoupled);

 private:
  void apply(const Update& update) const override;

  AdamOptions options_;
  bool decoupled_;
};

/// Loshchilov and Hutter 2019. Weight decay shrinks the weights directly.
class AdamW : public Adam {
 public:
  explicit AdamW(const Scope& params, const AdamOptions& options = {}) : Adam(params, options, true) {}
};

}  // namespace reel::optim
