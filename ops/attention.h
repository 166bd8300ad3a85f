#pragma once

#include <reel/core/tensor.h>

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

}  // namespace reel
