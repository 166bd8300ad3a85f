#pragma once

#include <reel/core/tensor.h>

namespace reel {

enum class Reduction { mean, sum, none };

struct CrossEntropyOptions {
  double label_smoothing = 0;             ///< the share of each target that is spread over all the classes
  int64_t ignore_index = -100;            ///< targets with this value, such as padding, add no loss
  Reduction reduction = Reduction::mean;  ///< the mean is over the targets not ignored, and is 0 if there are none
  Tensor weight{};  ///< [classes]: scales each class's term; the mean then divides by the weights of the targets
};

/// logits [..., classes], targets [...] of i64. The classes are on the last axis. Targets may also be probabilities,
/// with the shape and dtype of the logits.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});

/// cross_entropy(linear(x, weight, bias), targets), computed in blocks of rows. Without class weights, the logits are
/// never all in memory at once, and an ignored target takes no time.
/// x [..., in], weight [classes, in], bias [classes] or undefined, targets [...]
Tensor linear_cross_entropy(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& targets,
                            const CrossEntropyOptions& options = {});

struct ConsistencyOptions {
  double alpha = 5;  ///< the weight of the divergence, as in the paper
  double label_smoothing = 0;
  int64_t ignore_index = -100;
};

/// R-Drop (Liang et al. 2021), for two passes of one batch through a model with dropout. It is the mean over the
/// targets of (CE(p) + CE(q)) / 2 + alpha / 4 * (KL(p, q) + KL(q, p)), where p and q are the two passes' softmax.
/// first and second [..., classes], targets [...]
Tensor consistency_loss(const Tensor& first, const Tensor& second, const Tensor& targets,
                        const ConsistencyOptions& options = {});

/// consistency_loss after a linear layer, computed in blocks as linear_cross_entropy is. first and second [..., in]
Tensor linear_consistency_loss(const Tensor& first, const Tensor& second, const Tensor& weight, const Tensor& bias,
                               const Tensor& targets, const ConsistencyOptions& options = {});

/// cross_entropy, for inputs that are log-probabilities already.
Tensor nll_loss(const Tensor& log_probs, const Tensor& targets, const CrossEntropyOptions& options = {});

/// p (log p - log_q), element by element. Give Reduction::sum, and divide by the batch, for the divergence itself.
Tensor kl_div(const Tensor& log_q, const Tensor& p, Reduction reduction = Reduction::mean);

// The losses below do not broadcast: an input [n] with a target [n, 1] is an error.

Tensor mse_loss(const Tensor& x, const Tensor& target, Reduction reduction = Reduction::mean);
Tensor l1_loss(const Tensor& x, const Tensor& target, Reduction reduction = Reduction::mean);

/// Half the squared error up to `delta`, and linear beyond. PyTorch's smooth_l1_loss is this divided by `delta`.
Tensor huber_loss(const Tensor& x, const Tensor& target, Reduction reduction = Reduction::mean, double delta = 1);

/// `p` holds probabilities. Each logarithm is clamped to at least -100.
Tensor binary_cross_entropy(const Tensor& p, const Tensor& target, Reduction reduction = Reduction::mean);

/// `pos_weight`, which broadcasts, scales the term of the positive class.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        Reduction reduction = Reduction::mean, const Tensor& pos_weight = {});

}  // namespace reel
