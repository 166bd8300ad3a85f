#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/activation.h>
#include <reel/ops/cpu/softmax.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/loss_checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/loss.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/softmax.h>

namespace reel {
namespace {

using kernels::CrossEntropy;

Tensor reduce_losses(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::mean && losses.numel() > 0 ? mean(losses) : sum(losses);
}

/// a * b, except that 0 times an infinity in `b` is 0.
Tensor times_or_zero(const Tensor& a, const Tensor& b) { return a * where((a == 0) & isinf(b), 0, b); }

/// log_p [..., classes], targets [...]
Tensor negative_log_likelihood(const Tensor& log_p, const Tensor& targets, const CrossEntropyOptions& options) {
  const Tensor ignored = targets == options.ignore_index;
  const Tensor classes = unsqueeze(where(ignored, 0, targets), -1);
  const Tensor weight = options.weight.defined() ? expand(options.weight, log_p.shape()) : Tensor();
  const Tensor counted = where(unsqueeze(ignored, -1), 0, log_p);
  const Tensor terms = weight.defined() ? times_or_zero(weight, counted) : counted;
  const double smoothing = options.label_smoothing;
  Tensor losses = smoothing < 1 ? (smoothing - 1) * squeeze(gather(terms, -1, classes), -1) : zeros({}, log_p.type());
  if (smoothing > 0) losses -= smoothing * mean(terms, -1);
  if (options.reduction != Reduction::mean) return reduce_losses(losses, options.reduction);
  const Tensor total = sum(weight.defined() ? where(ignored, 0, squeeze(gather(weight, -1, classes), -1)) : ~ignored);
  return sum(losses / where(total == 0, 1, total));
}

Tensor reference_cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const Tensor ignored = unsqueeze(targets == options.ignore_index, -1);
  return negative_log_likelihood(log_softmax(where(ignored, 0, logits), -1), targets, options);
}

Tensor soft_cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  check_floats("cross_entropy", {logits, targets, options.weight});
  check_probability("cross_entropy", "label_smoothing", options.label_smoothing);
  check_shape("cross_entropy", "the weight", options.weight, {logits.size(-1)});
  const double smoothing = options.label_smoothing;
  Tensor shares = (1 - smoothing) * targets + smoothing / static_cast<double>(logits.size(-1));
  if (options.weight.defined()) shares *= options.weight;
  return reduce_losses(-sum(times_or_zero(shares, log_softmax(logits, -1)), -1), options.reduction);
}

void check_pair(const char* op, const Tensor& x, const Tensor& target) {
  check_floats(op, {x});
  check_dtype(op, "the target", target, x.dtype());
  check_shape(op, "the target", target, x.shape());
}

/// log(p), clamped to at least -100. Its slope is capped at 1e12, as in PyTorch, and so never vanishes.
Tensor bounded_log(const Tensor& p) {
  constexpr int least_log = -100;
  constexpr double least_p = 3.720075976020836e-44;  // exp(least_log)
  static constexpr double least_divisor = 1e-12;
  const Tensor is_tiny = p <= least_p;
  const Tensor y = where(is_tiny, least_log, log(where(is_tiny, 1, detach(p))));
  return record("binary_cross_entropy", {p}, y, saving(p),
                [](Backward& b, const Tensor& p) { b.add(0, b.grad() / maximum(p, least_divisor)); });
}

Tensor fused_losses(const Tensor& logits, const Tensor& targets, CrossEntropy options) {
  const Profiled profiled("cross_entropy");
  const kernels::Losses result = kernels::cross_entropy(logits, targets, options);
  const auto derivative = [options](Backward& b, const Tensor& logits, const Tensor& targets,
                                    const Tensor& normalisers) {
    if (b.recording()) {
      return b.delegate(
          {reference_cross_entropy(logits, targets, {options.smoothing, options.ignored, Reduction::none})});
    }
    b.add(0, kernels::cross_entropy_gradient(b.grad(), logits, targets, normalisers, options));
  };
  return record("cross_entropy", {logits}, result.losses, saving(logits, targets, result.normalisers), derivative);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const OpCall call(logits, targets, options.weight);
  constexpr auto op = "cross_entropy";
  check_floats(op, {logits});
  if (is_floating(targets.dtype()) && targets.shape() == logits.shape() && logits.dim() > 0) {
    return soft_cross_entropy(logits, targets, options);
  }
  check_targets(op, "logits [..., classes]", logits, logits.dim() == 0 ? 0 : logits.size(-1), targets, options);
  if (options.weight.defined()) return reference_cross_entropy(logits, targets, options);
  const int64_t classes = logits.size(-1);
  const Tensor losses = fused_losses(reshape(logits, {targets.numel(), classes}), flatten(targets),
                                     {options.label_smoothing, options.ignore_index});
  if (options.reduction == Reduction::none) return reshape(losses, targets.shape());
  if (options.reduction == Reduction::sum) return sum(losses);
  return sum(losses / maximum(sum(targets != options.ignore_index), 1));
}

Tensor nll_loss(const Tensor& log_probs, const Tensor& targets, const CrossEntropyOptions& options) {
  const OpCall call(log_probs, targets, options.weight);
  const int64_t classes = log_probs.dim() == 0 ? 0 : log_probs.size(-1);
  check_targets("nll_loss", "log-probabilities [..., classes]", log_probs, classes, targets, options);
  return negative_log_likelihood(log_probs, targets, options);
}

Tensor kl_div(const Tensor& log_q, const Tensor& p, Reduction reduction) {
  const OpCall call(log_q, p);
  check_pair("kl_div", log_q, p);
  return reduce_losses(times_or_zero(p, log(where(p == 0, 1, p)) - log_q), reduction);
}

Tensor mse_loss(const Tensor& x, const Tensor& target, Reduction reduction) {
  const OpCall call(x, target);
  check_pair("mse_loss", x, target);
  return reduce_losses(square(x - target), reduction);
}

Tensor l1_loss(const Tensor& x, const Tensor& target, Reduction reduction) {
  const OpCall call(x, target);
  check_pair("l1_loss", x, target);
  return reduce_losses(abs(x - target), reduction);
}

Tensor huber_loss(const Tensor& x, const Tensor& target, Reduction reduction, double delta) {
  const OpCall call(x, target);
  check_pair("huber_loss", x, target);
  if (!(delta > 0)) throw Error("huber_loss: delta must be above 0, not {}", delta);
  const Tensor error = x - target;
  const Tensor within = clamp(error, -delta, delta);
  return reduce_losses(within * (error - within / 2), reduction);
}

Tensor binary_cross_entropy(const Tensor& p, const Tensor& target, Reduction reduction) {
  const OpCall call(p, target);
  check_pair("binary_cross_entropy", p, target);
  if (any((p < 0) | (p > 1)).item<bool>()) {
    throw Error("binary_cross_entropy: the input must be probabilities; binary_cross_entropy_with_logits takes logits");
  }
  if (any((target < 0) | (target > 1)).item<bool>()) throw Error("binary_cross_entropy: a target is not from 0 to 1");
  return reduce_losses(-(target * bounded_log(p) + (1 - target) * bounded_log(1 - p)), reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target, Reduction reduction,
                                        const Tensor& pos_weight) {
  const OpCall call(logits, target, pos_weight);
  constexpr auto op = "binary_cross_entropy_with_logits";
  check_pair(op, logits, target);
  check_floats(op, {logits, pos_weight});
  check_broadcasts_to(op, pos_weight.shape(), logits.shape());
  const Tensor positive = pos_weight.defined() ? pos_weight * target : target;
  return reduce_losses(times_or_zero(positive, softplus(-logits)) + times_or_zero(1 - target, softplus(logits)),
                       reduction);
}

}  // namespace reel
