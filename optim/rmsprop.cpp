#include <reel/ops/cpu/optimizer.h>
#include <reel/optim/internal/checks.h>
#include <reel/optim/rmsprop.h>

namespace reel::optim {

RMSprop::RMSprop(const Scope& params, const RMSpropOptions& options)
    : Optimizer(params, {.kind = options.centered ? "centered RMSprop" : "RMSprop",
                         .moments = 1U + options.centered + (options.momentum > 0),
                         .lr = options.lr,
                         .weight_decay = options.weight_decay,
                         .max_grad_norm = options.max_grad_norm,
                         .schedule = options.schedule,
                         .groups = options.groups,
                         .others = {{"alpha", options.alpha}, {"eps", options.eps}, {"momentum", options.momentum}}}),
      options_(options) {
  check_not_negative("eps", options.eps);
  check_not_negative("momentum", options.momentum);
  if (!(options.alpha >= 0 && options.alpha < 1)) {
    throw Error("optimizer: alpha must be at least 0 and below 1, not {}", options.alpha);
  }
}

void RMSprop::apply(const Update& update) const {
  // The mean square, then the mean if it is centered, then the momentum if there is any.
  const std::vector<Tensor>& moments = update.state.moments;
  kernels::rms({.gradient_scale = update.gradient_scale,
                .weight_decay = update.weight_decay,
                .kept = options_.alpha,
                .taken = 1 - options_.alpha,
                .eps = options_.eps,
                .lr = update.lr,
                .momentum = options_.momentum},
               update.parameter, update.gradient, moments[0], options_.centered ? moments[1] : Tensor(),
               options_.momentum > 0 ? moments.back() : Tensor());
}

}  // namespace reel::optim
