#include <reel/ops/cpu/optimizer.h>
#include <reel/optim/adagrad.h>
#include <reel/optim/internal/checks.h>

namespace reel::optim {

Adagrad::Adagrad(const Scope& params, const AdagradOptions& options)
    : Optimizer(params, {.kind = "Adagrad",
                         .moments = 1,
                         .lr = options.lr,
                         .weight_decay = options.weight_decay,
                         .max_grad_norm = options.max_grad_norm,
                         .schedule = options.schedule,
                         .groups = options.groups,
                         .others = {{"lr_decay", options.lr_decay},
                                    {"initial_accumulator_value", options.initial_accumulator_value},
                                    {"eps", options.eps}},
                         .first_moments = options.initial_accumulator_value,
                         .skips_zeros = true}),
      options_(options) {
  check_not_negative("lr_decay", options.lr_decay);
  check_not_negative("initial_accumulator_value", options.initial_accumulator_value);
  check_not_negative("eps", options.eps);
}

void Adagrad::apply(const Update& update) const {
  const auto& [steps, moments] = update.state;
  kernels::rms({.gradient_scale = update.gradient_scale,
                .weight_decay = update.weight_decay,
                .kept = 1,
                .taken = 1,
                .eps = options_.eps,
                .lr = update.lr / (1 + static_cast<double>(steps - 1) * options_.lr_decay)},
               update.parameter, update.gradient, moments[0], {}, {});
}

}  // namespace reel::optim
