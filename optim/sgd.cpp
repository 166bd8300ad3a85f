#include <reel/ops/cpu/optimizer.h>
#include <reel/optim/internal/checks.h>
#include <reel/optim/sgd.h>

namespace reel::optim {

SGD::SGD(const Scope& params, const SGDOptions& options)
    : Optimizer(
          params,
          {.kind = "SGD",
           .moments = options.momentum > 0 ? 1U : 0U,
           .lr = options.lr,
           .weight_decay = options.weight_decay,
           .max_grad_norm = options.max_grad_norm,
           .schedule = options.schedule,
           .groups = options.groups,
           .others = {{"momentum", options.momentum}, {"dampening", options.dampening}, {"nesterov", options.nesterov}},
           .skips_zeros = options.momentum == 0}),
      options_(options) {
  check_not_negative("momentum", options.momentum);
  check_not_negative("dampening", options.dampening);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    throw Error("optimizer: nesterov needs momentum, and no dampening");
  }
}

void SGD::apply(const Update& update) const {
  const auto& [steps, moments] = update.state;
  kernels::sgd({.gradient_scale = update.gradient_scale,
                .weight_decay = update.weight_decay,
                .momentum = options_.momentum,
                .gradient_weight = steps == 1 ? 1 : 1 - options_.dampening,
                .nesterov = options_.nesterov,
                .lr = update.lr},
               update.parameter, update.gradient, moments.empty() ? Tensor() : moments[0]);
}

}  // namespace reel::optim
