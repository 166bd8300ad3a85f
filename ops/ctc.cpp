#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/ctc.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <limits>

namespace reel {
namespace {

constexpr auto ctc_name = "ctc_loss";
constexpr double log_zero = -std::numeric_limits<double>::infinity();

void check_ctc_lengths(const char* role, const Tensor& lengths, int64_t batch, int64_t most) {
  check_dtype(ctc_name, role, lengths, DType::i64);
  check_shape(ctc_name, role, lengths, {batch});
  if (const auto bad = kernels::first_out_of_range(lengths, most + 1)) {
    throw Error("{}: {} has {}, which is not from 0 to {}", ctc_name, role, *bad, most);
  }
}

/// [batch, 2 * longest + 1]: the targets, with blanks around each label and in place of padding
Tensor with_blanks(const Tensor& targets, const Tensor& lengths, int64_t classes, int64_t blank) {
  if (blank < 0 || blank >= classes) {
    throw Error("{}: the blank {} is out of range for {} classes", ctc_name, blank, classes);
  }
  const Tensor real = length_mask(lengths, targets.size(1));
  const Tensor labels = where(real, targets, blank);
  if (const auto bad = kernels::first_out_of_range(labels, classes)) {
    throw Error("{}: class {} is out of range for {} classes", ctc_name, *bad, classes);
  }
  if (any(real & (labels == blank)).item<bool>()) throw Error("{}: a target holds the blank, {}", ctc_name, blank);
  return pad(flatten(stack({full_like(labels, blank), labels}, -1), 1), {0, 1}, {.value = blank});
}

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCOptions& options) {
  const OpCall call(log_probs, targets, input_lengths, target_lengths);
  check_floats(ctc_name, {log_probs});
  check_dtype(ctc_name, "the targets", targets, DType::i64);
  if (log_probs.dim() != 3 || targets.dim() != 2 || targets.size(0) != log_probs.size(0)) {
    throw Error("{}: needs log_probs [batch, time, classes] and targets [batch, longest], but got {} and {}", ctc_name,
                log_probs.shape(), targets.shape());
  }
  const int64_t batch = log_probs.size(0);
  const int64_t time = log_probs.size(1);
  check_ctc_lengths("input_lengths", input_lengths, batch, time);
  check_ctc_lengths("target_lengths", target_lengths, batch, targets.size(1));

  // emitted [batch, time, width]: the log-probability of each label, blanks included, at each step
  const Tensor labels = with_blanks(targets, target_lengths, log_probs.size(2), options.blank);
  const int64_t width = labels.size(1);
  const Tensor real = unsqueeze(length_mask(input_lengths, time), -1);
  const Tensor emitted = where(real, gather(log_probs, 2, expand(unsqueeze(labels, 1), {batch, time, width})), 0);
  // A path may pass over a blank, unless the labels on its two sides are the same.
  const Tensor may_skip = labels != slice(pad(labels, {2, 0}, {.value = -1}), 1, 0, width);

  // alpha [batch, width]: the log-probability of the paths that have come to each label (Graves et al. 2006, eq. 6)
  Tensor alpha = where(arange(width) == 0, zeros({batch, 1}, log_probs.type()), log_zero);
  for (int64_t t = 0; t < time; ++t) {
    const Tensor shifted = pad(alpha, {2, 0}, {.value = log_zero});
    const Tensor ways = stack({alpha, slice(shifted, 1, 1, -1), where(may_skip, slice(shifted, 1, 0, -2), log_zero)});
    alpha = where(select(real, 1, t), logsumexp(ways, 0) + select(emitted, 1, t), alpha);
  }

  // A complete path ends on the last label, or on the blank after it.
  const Tensor past_last = arange(width) - 2 * unsqueeze(target_lengths, 1);
  Tensor losses = -logsumexp(where((past_last == 0) | (past_last == -1), alpha, log_zero), 1);
  if (options.zero_infinity) losses = where(isinf(losses), 0, losses);
  if (options.reduction == Reduction::none) return losses;
  return sum(options.reduction == Reduction::sum ? losses : losses / (batch * maximum(target_lengths, 1)));
}

}  // namespace reel
