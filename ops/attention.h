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

/// weights = softmax(scale * query keys^T), context = weights values. A fully masked query gets zeros.
/// query [..., queries, size], keys [..., positions, size], values [..., positions, value size]
Attended attention(const Tensor& query, const Tensor& keys, const Tensor& values, const AttentionOptions& options = {});

struct ScaledDotProductOptions {
  Tensor mask{};                  ///< boolean, broadcast to the weights; true where a query may look
  Tensor bias{};                  ///< added to the scaled scores, and broadcast to them
  bool causal = false;            ///< no query looks ahead. The last query lines up with the last key, as a cache needs
  double dropout = 0;             ///< of the weights, in training mode
  std::optional<double> scale{};  ///< by default 1 / sqrt(size)

  /// For packed sequences; give both or neither, each of shape [sequences]. The sequences then lie end to end along the
  /// queries and along the positions, with no padding, and each attends only to itself. `mask` and `bias` broadcast to
  /// the weights of the padded batch: [sequences, ..., longest query length, longest key length].
  Tensor query_lengths{};
  Tensor key_lengths{};

  /// Grouped-query attention: the keys and values [..., heads, positions, size] may have fewer heads than the query.
  /// Each of their heads serves as many adjacent heads of the query, and is not copied.
  bool enable_gqa = false;
};

/// Takes the same shapes as `attention`, and returns only the context. It never stores all the weights, so its memory
/// is linear in the length, forward and backward. Its matrix products never use a lower precision, such as bf16.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& keys, const Tensor& values,
                                    const ScaledDotProductOptions& options = {});

}  // namespace reel
