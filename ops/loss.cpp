#include <reel/core/record.h>
#include <reel/ops/cpu/softmax.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/loss_checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/loss.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/softmax.h>

namespace reel {
namespace {

using kernels::CrossEntropy;

/// logits [rows, classes], targets [rows] -> [rows]
Tensor reference_losses(const Tensor& logits, const Tensor& targets, CrossEntropy options) {
  const Tensor ignored = targets == options.ignored;
  const Tensor log_p = log_softmax(where(unsqueeze(ignored, 1), 0, logits), 1);
  const Tensor at_target = squeeze(gather(log_p, 1, unsqueeze(where(ignored, 0, targets), 1)), 1);
  return where(ignored, 0, -(1 - options.smoothing) * at_target - options.smoothing * mean(log_p, 1));
}

Tensor fused_losses(const Tensor& logits, const Tensor& targets, CrossEntropy options) {
  const Profiled profiled("cross_entropy");
  const kernels::Losses result = kernels::cross_entropy(logits, targets, options);
  return record("cross_entropy", {logits}, result.losses, saving(logits, targets, result.normalisers),
                [options](Backward& b, const Tensor& logits, const Tensor& targets, const Tensor& normalisers) {
                  if (b.recording()) return b.delegate({reference_losses(logits, targets, options)});
                  b.add(0, kernels::cross_entropy_gradient(b.grad(), logits, targets, normalisers, options));
                });
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  constexpr auto op = "cross_entropy";
  check_floats(op, {logits});
  check_targets(op, "logits [..., classes]", logits, logits.dim() == 0 ? 0 : logits.size(-1), targets, options);
  const int64_t classes = logits.size(-1);
  const Tensor losses = fused_losses(reshape(logits, {targets.numel(), classes}), flatten(targets),
                                     {options.label_smoothing, options.ignore_index});
  if (options.reduction == Reduction::none) return reshape(losses, targets.shape());
  if (options.reduction == Reduction::sum) return sum(losses);
  return sum(losses / maximum(sum(targets != options.ignore_index), 1));
}

}  // namespace reel
