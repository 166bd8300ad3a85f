// The losses of loss.h that compare each element with one target.
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/activation.h>
#include <reel/ops/cpu/pair_loss.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/losses.h>
#include <reel/ops/math.h>

namespace reel {
namespace {

using kernels::PairLoss;

void check_pair(const char* op, const Tensor& x, const Tensor& target) {
  check_floats(op, {x});
  check_dtype(op, "the target", target, x.dtype());
  check_shape(op, "the target", target, x.shape());
}

/// log(p), with the floors of PairLoss on it and on the divisor of its slope.
Tensor bounded_log(const Tensor& p) {
  constexpr double least_p = 3.720075976020836e-44;  // exp(least_log)
  const Tensor is_tiny = p <= least_p;
  const Tensor y = where(is_tiny, PairLoss::least_log, log(where(is_tiny, 1, detach(p))));
  return record("binary_cross_entropy", {p}, y, saving(p),
                [](Backward& b, const Tensor& p) { b.add(0, b.grad() / maximum(p, PairLoss::least_divisor)); });
}

Tensor logit_entropy(const Tensor& logits, const Tensor& positive, const Tensor& negative) {
  return -(times_or_zero(positive, logsigmoid(logits)) + times_or_zero(negative, logsigmoid(-logits)));
}

Tensor reference_pair_loss(PairLoss loss, const Tensor& x, const Tensor& target) {
  switch (loss.kind) {
    case PairLoss::squared_error:
      return square(x - target);
    case PairLoss::absolute_error:
      return abs(x - target);
    case PairLoss::huber: {
      const Tensor error = x - target;
      const Tensor within = clamp(error, -loss.delta, loss.delta);
      return within * (error - within / 2);
    }
    case PairLoss::divergence:
      return times_or_zero(target, log(where(target == 0, 1, target)) - x);
    case PairLoss::binary_entropy:
      return -(target * bounded_log(x) + (1 - target) * bounded_log(1 - x));
    default:
      return logit_entropy(x, target, 1 - target);
  }
}

/// The kernel gives no gradient for the target, which seldom needs one.
Tensor pair_loss(const char* op, PairLoss loss, const Tensor& x, const Tensor& target, Reduction reduction) {
  const OpCall call(x, target);
  check_pair(op, x, target);
  if (detail::is_recorded({target})) return reduce_losses(reference_pair_loss(loss, x, target), reduction);
  const Profiled profiled(op);
  const auto derivative = [loss](Backward& b, const Tensor& x, const Tensor& target) {
    if (b.recording()) return b.delegate({reference_pair_loss(loss, x, target)});
    b.add(0, kernels::pair_loss_gradient(loss, b.grad(), x, target));
  };
  const Tensor losses = record(op, {x, target}, kernels::pair_loss(loss, x, target), saving(x, target), derivative);
  return reduce_losses(losses, reduction);
}

}  // namespace

Tensor kl_div(const Tensor& log_q, const Tensor& p, Reduction reduction) {
  return pair_loss("kl_div", {PairLoss::divergence}, log_q, p, reduction);
}

Tensor mse_loss(const Tensor& x, const Tensor& target, Reduction reduction) {
  return pair_loss("mse_loss", {PairLoss::squared_error}, x, target, reduction);
}

Tensor l1_loss(const Tensor& x, const Tensor& target, Reduction reduction) {
  return pair_loss("l1_loss", {PairLoss::absolute_error}, x, target, reduction);
}

Tensor huber_loss(const Tensor& x, const Tensor& target, Reduction reduction, double delta) {
  const OpCall call(x, target);
  if (!(delta > 0)) throw Error("huber_loss: delta must be above 0, not {}", delta);
  return pair_loss("huber_loss", {PairLoss::huber, delta}, x, target, reduction);
}

Tensor binary_cross_entropy(const Tensor& p, const Tensor& target, Reduction reduction) {
  const OpCall call(p, target);
  constexpr auto op = "binary_cross_entropy";
  check_pair(op, p, target);
  if (leaves_unit_range(p)) throw Error("{0}: the input must be probabilities; {0}_with_logits takes logits", op);
  if (leaves_unit_range(target)) throw Error("{}: a target is not from 0 to 1", op);
  return pair_loss(op, {PairLoss::binary_entropy}, p, target, reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target, Reduction reduction,
                                        const Tensor& pos_weight) {
  const OpCall call(logits, target, pos_weight);
  constexpr auto op = "binary_cross_entropy_with_logits";
  if (!pos_weight.defined()) return pair_loss(op, {PairLoss::binary_entropy_of_logits}, logits, target, reduction);
  check_pair(op, logits, target);
  check_floats(op, {logits, pos_weight});
  check_broadcasts_to(op, pos_weight.shape(), logits.shape());
  return reduce_losses(logit_entropy(logits, pos_weight * target, 1 - target), reduction);
}

}  // namespace reel
