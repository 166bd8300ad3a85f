#pragma once

#include <reel/core/tensor.h>

namespace reel {

enum class Reduction { mean, sum, none };

struct CrossEntropyOptions {
  double label_smoothing = 0;             ///< the share of each target that is spread over all the classes
  int64_t ignore_index = -100;            ///< a target that counts for nothing, as at padding
  Reduction reduction = Reduction::mean;  ///< the mean is over the targets that count, and is 0 if none does
};

/// logits [..., classes], targets [...] of i64. The classes are on the last axis.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});

/// cross_entropy(linear(x, weight, bias), targets), in blocks of rows: the logits never exist whole, and an ignored
/// target costs nothing. x [..., in], weight [classes, in], bias [classes] or undefined, targets [...]
Tensor linear_cross_entropy(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& targets,
                            const CrossEntropyOptions& options = {});

}  // namespace reel
