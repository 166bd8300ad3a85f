#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/softmax.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/loss_checks.h>
#include <reel/ops/internal/losses.h>
#include <reel/ops/logic.h>
#include <reel/ops/loss.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/softmax.h>

namespace reel {
namespace {

using kernels::CrossEntropy;

/// losses [...], and the weights [...] whose total the mean divides by.
Tensor reduce_weighted(const Tensor& losses, const Tensor& weights, Reduction reduction) {
  if (reduction != Reduction::mean) return reduce_losses(losses, reduction);
  const Tensor total = sum(weights);
  return sum(detach(total).item<double>() == 0 ? losses : losses / total);
}

/// [...]: the weight of each target's class, or 0 where it is ignored
Tensor weights_of(const Tensor& targets, const CrossEntropyOptions& options) {
  const Tensor counts = targets != options.ignore_index;
  if (!options.weight.defined()) return counts;
  const Tensor weights = index_select(options.weight, 0, flatten(where(counts, targets, 0)));
  return where(counts, reshape(weights, targets.shape()), 0);
}

/// log_p [..., classes], targets [...]
Tensor negative_log_likelihood(const Tensor& log_p, const Tensor& targets, const CrossEntropyOptions& options) {
  const Tensor ignored = targets == options.ignore_index;
  const Tensor weights = options.weight.defined() ? weights_of(targets, options) : ~ignored;
  const double smoothing = options.label_smoothing;
  Tensor losses = zeros({}, log_p.type());
  if (smoothing < 1) {
    const Tensor at_target = squeeze(gather(log_p, -1, unsqueeze(where(ignored, 0, targets), -1)), -1);
    const Tensor counted = where(ignored, 0, at_target);
    losses = (smoothing - 1) * (options.weight.defined() ? times_or_zero(weights, counted) : counted);
  }
  if (smoothing > 0) {
    const Tensor counted = where(unsqueeze(ignored, -1), 0, log_p);
    losses -= smoothing * mean(options.weight.defined() ? times_or_zero(options.weight, counted) : counted, -1);
  }
  return reduce_weighted(losses, weights, options.reduction);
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
  Tensor shares = targets;
  if (smoothing > 0) shares = (1 - smoothing) * targets + smoothing / static_cast<double>(logits.size(-1));
  if (options.weight.defined()) shares = shares * options.weight;
  return reduce_losses(-sum(times_or_zero(shares, log_softmax(logits, -1)), -1), options.reduction);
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
  const bool is_weighted = options.weight.defined();
  if (is_weighted && options.label_smoothing > 0) return reference_cross_entropy(logits, targets, options);
  const Tensor rows = flatten(targets);
  const Tensor losses = fused_losses(reshape(logits, {targets.numel(), logits.size(-1)}), rows,
                                     {options.label_smoothing, options.ignore_index});
  const Tensor weights = weights_of(rows, options);
  const Tensor y = reduce_weighted(is_weighted ? times_or_zero(weights, losses) : losses, weights, options.reduction);
  return options.reduction == Reduction::none ? reshape(y, targets.shape()) : y;
}

Tensor consistency_loss(const Tensor& first, const Tensor& second, const Tensor& targets,
                        const ConsistencyOptions& options) {
  const OpCall call(first, second, targets);
  constexpr auto op = "consistency_loss";
  const CrossEntropyOptions of_each{options.label_smoothing, options.ignore_index};
  check_passes(op, first, second, options);
  check_targets(op, "logits [..., classes]", first, first.dim() == 0 ? 0 : first.size(-1), targets, of_each);
  const Tensor ignored = targets == options.ignore_index;
  const Tensor log_p = log_softmax(where(unsqueeze(ignored, -1), 0, first), -1);
  const Tensor log_q = log_softmax(where(unsqueeze(ignored, -1), 0, second), -1);
  const Tensor log_ratio = where(isinf(log_p) & isinf(log_q), 0, log_p - log_q);  // both may rule a class out
  const Tensor divergences = sum((exp(log_p) - exp(log_q)) * log_ratio, -1);
  const Tensor cross_entropies = cross_entropy(first, targets, of_each) + cross_entropy(second, targets, of_each);
  return cross_entropies / 2 + options.alpha / 4 * reduce_weighted(divergences, ~ignored, Reduction::mean);
}

Tensor nll_loss(const Tensor& log_probs, const Tensor& targets, const CrossEntropyOptions& options) {
  const OpCall call(log_probs, targets, options.weight);
  const int64_t classes = log_probs.dim() == 0 ? 0 : log_probs.size(-1);
  check_targets("nll_loss", "log-probabilities [..., classes]", log_probs, classes, targets, options);
  return negative_log_likelihood(log_probs, targets, options);
}

}  // namespace reel
