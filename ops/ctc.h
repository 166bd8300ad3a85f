#pragma once

#include <reel/ops/loss.h>

namespace reel {

struct CTCOptions {
  int64_t blank = 0;
  Reduction reduction = Reduction::mean;  ///< the mean first divides each loss by its target's length
  bool zero_infinity = false;             ///< a target too long for its input costs 0, not infinity
};

/// Connectionist temporal classification (Graves et al. 2006). Padding may hold anything.
/// log_probs [batch, time, classes], targets [batch, longest] of i64, the lengths [batch]
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCOptions& options = {});

}  // namespace reel
