#pragma once

#include <reel/core/tensor.h>

#include <optional>

namespace reel {

struct AttentionOptions {
  Tensor mask{};     ///< boolean, broadcast to the weights; true where a query may look
  double scale = 1;  ///< multiplies the scores; 1 / sqrt(size) gives the Transformer's attention
};

struct Attended {
  Tensor context;  ///< [..., queries, value size]
  Tensor weights;  ///< [..., queries, positions]; gradients flow through these too
};

/// weights = softmax(scale * query keys^T), context = weights values. A query that may look nowhere gets zeros.
/// query [..., queries, size], keys [..., positions, size], values [..., positions, value size]
Attended attention(const Tensor& query, const Tensor& keys, const Tensor& values, const AttentionOptions& options = {});

struct ScaledDotProductOptions {
  Tensor mask{};        ///< boolean, broadcast to the weights; true where a query may look
  Tensor bias{};        ///< added to the scaled scores, and broadcast to them
  bool causal = false;  ///< no query looks ahead. The last query stands at the last position, as a cache needs
  double dropout = 0;   ///< of the weights, in training mode
  std::optional<double> scale{};  ///< by default 1 / sqrt(size)

  /// [sequences] each, or neither. With them, several sequences lie end to end along the queries and along the
  /// positions, with no padding, and each attends within itself. The weights are then those of the padded batch:
  /// [sequences, ..., the most queries, the most positions].
  Tensor query_lengths{}, key_lengths{};
};

/// The context of `attention`, for tensors of the same shapes. It never holds all the weights, so its memory is linear
/// in the length, forward and backward. Its products are never of a lower precision.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& keys, const Tensor& values,
                                    const ScaledDotProductOptions& options = {});

}  // namespace reel
