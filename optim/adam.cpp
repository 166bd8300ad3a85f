#include <reel/ops/cpu/optimizer.h>
#include <reel/optim/adam.h>
#include <reel/optim/internal/checks.h>

namespace reel::optim {
namespace {

constexpr double default_adamw_decay = 0.01;

}  // namespace

Adam::Adam(const Scope& params, const AdamOptions& options, bool decoupled)
    : Optimizer(params, {.kind = "Adam",
                         .moments = 2,
                         .lr = options.lr,
                         .weight_decay = options.weight_decay.value_or(decoupled ? default_adamw_decay : 0),
                         .max_grad_norm = options.max_grad_norm,
                         .schedule = options.schedule,
                         .groups = options.groups,
                         .others = {{"beta1", options.beta1},
                                    {"beta2", options.beta2},
                                    {"eps", options.eps},
                                    {"decoupled weight decay", decoupled}}}),
      options_(options),
      decoupled_(decoupled) {
  check_not_negative("eps", options.eps);
  check_below_1("a beta", options.beta1);
  check_below_1("a beta", options.beta2);
}

void Adam::apply(const Update& update) const {
  const auto& [steps, moments] = update.state;
  kernels::adam({.gradient_scale = update.gradient_scale,
                 .weight_decay = decoupled_ ? 0 : update.weight_decay,
                 .parameter_scale = decoupled_ ? 1 - update.lr * update.weight_decay : 1,
                 .beta1 = options_.beta1,
                 .beta2 = options_.beta2,
                 .eps = options_.eps,
                 .lr = update.lr,
                 .count = steps},
                update.parameter, update.gradient, moments[0], moments[1]);
}

}  // namespace reel::optim
