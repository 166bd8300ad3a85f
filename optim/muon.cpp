#include <reel/core/creation.h>
#include <reel/core/internal/registration.h>
#include <reel/core/tape.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/optimizer.h>
#include <reel/ops/matmul.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/optim/internal/checks.h>
#include <reel/optim/muon.h>

#include <algorithm>
#include <cmath>

namespace reel::optim {
namespace {

/// The root mean square of a typical step of AdamW, at a rate of 1.
constexpr double adamw_step_size = 0.2;

constexpr size_t moments_of_matrix = 1;
constexpr size_t moments_of_adamw = 2;

bool is_table(const Tensor& parameter) {
  const Role role = reel::detail::Access::storage(parameter).registration->role;
  return role == Role::table || role == Role::positions;
}

/// Keeps the singular vectors of `matrix`, and brings its singular values near 1. Each iteration takes a value s to
/// a s + b s^3 + c s^5, which rises steeply from 0 and then stays between about 0.7 and 1.2.
Tensor orthogonalized(const Tensor& matrix, int64_t iterations) {
  constexpr double a = 3.4445;
  constexpr double b = -4.7750;
  constexpr double c = 2.0315;
  constexpr double least_norm = 1e-7;

  // The products are taken on the shorter side.
  const bool is_tall = matrix.size(0) > matrix.size(1);
  const Tensor identity = eye(matrix.size(is_tall ? 1 : 0), matrix.dtype());
  const Tensor a_identity = a * identity;
  const Tensor b_identity = b * identity;

  Tensor x = matrix / std::max(norm(matrix).item<double>(), least_norm);  // now no singular value is above 1
  for (int64_t i = 0; i < iterations; ++i) {
    const Tensor gram = is_tall ? matmul(transpose(x, 0, 1), x) : matmul(x, transpose(x, 0, 1));
    const Tensor polynomial = a_identity + matmul(gram, b_identity + c * gram);
    x = is_tall ? matmul(x, polynomial) : matmul(polynomial, x);
  }
  return x;
}

}  // namespace

Muon::Muon(const Scope& params, const MuonOptions& options)
    : Optimizer(params, {.kind = "Muon",
                         .moments = moments_of_adamw,
                         .lr = options.lr,
                         .weight_decay = options.weight_decay,
                         .max_grad_norm = options.max_grad_norm,
                         .schedule = options.schedule,
                         .groups = options.groups,
                         .others = {{"momentum", options.momentum},
                                    {"ns_steps", options.ns_steps},
                                    {"beta1", options.beta1},
                                    {"beta2", options.beta2},
                                    {"eps", options.eps}}}),
      options_(options) {
  check_not_negative("eps", options.eps);
  check_below_1("momentum", options.momentum);
  check_below_1("a beta", options.beta1);
  check_below_1("a beta", options.beta2);
  if (options.ns_steps < 1) throw Error("optimizer: ns_steps must be at least 1, not {}", options.ns_steps);
}

size_t Muon::moments_of(const Parameter& parameter) const {
  const bool is_excluded = options_.exclude && options_.exclude(parameter);
  if (parameter.value.dim() != 2 || is_table(parameter.value) || is_excluded) return moments_of_adamw;
  return moments_of_matrix;
}

void Muon::apply(const Update& update) const {
  const auto& [steps, moments] = update.state;
  if (moments.size() == moments_of_matrix) return apply_to_matrix(update);
  kernels::adam({.gradient_scale = update.gradient_scale,
                 .weight_decay = 0,
                 .parameter_scale = 1 - update.lr * update.weight_decay,
                 .beta1 = options_.beta1,
                 .beta2 = options_.beta2,
                 .eps = options_.eps,
                 .lr = update.lr,
                 .count = steps},
                update.parameter, update.gradient, moments[0], moments[1]);
}

void Muon::apply_to_matrix(const Update& update) const {
  const NoGrad no_grad;
  const PrecisionGuard exact(Precision::f32);  // so that ranks with other precisions take the same step

  // A step of SGD from zero, at a rate of -1, gives Nesterov's momentum in one pass.
  const Tensor momentum = zeros_like(update.gradient);
  kernels::sgd({.gradient_scale = update.gradient_scale,
                .weight_decay = 0,
                .momentum = options_.momentum,
                .gradient_weight = 1,
                .nesterov = true,
                .lr = -1},
               momentum, update.gradient, update.state.moments[0]);
  const Tensor direction = orthogonalized(momentum, options_.ns_steps);

  // An orthogonal matrix has a root mean square of 1 / sqrt(its longer side).
  const double scale = adamw_step_size * std::sqrt(std::max(direction.size(0), direction.size(1)));
  kernels::sgd({.gradient_scale = scale,
                .weight_decay = update.weight_decay,
                .momentum = 0,
                .gradient_weight = 1,
                .nesterov = false,
                .lr = update.lr},
               update.parameter, direction, {});
}

}  // namespace reel::optim
