#include <reel/core/creation.h>
#include <reel/nn/attention.h>
#include <reel/nn/internal/lengths.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/matmul.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/softmax.h>

namespace reel::nn {

Attention::Attention(const Scope& scope, int64_t query_size, int64_t state_size, const AttentionLayerOptions& options)
    : window_(options.window) {
  const auto [score, window] = options;
  if (window < 0) throw Error("Attention: the window must be at least 0, not {}", window);
  if (window > 0) {
    position_hidden_ = Linear(scope / "position" / "0", query_size, query_size, {.bias = false});
    position_ = Linear(scope / "position" / "1", query_size, 1, {.bias = false});
  }
  if (score == Score::dot) {
    if (query_size != state_size)
      throw Error("Attention: dot scores need equal sizes, not {} and {}", query_size, state_size);
    return;
  }
  key_ = Linear(scope / "key", state_size, query_size, {.bias = false});
  if (score == Score::concat) {
    query_ = Linear(scope / "query", query_size, query_size);
    v_ = Linear(scope / "v", query_size, 1, {.bias = false});
  }
}

Memory Attention::remember(const Tensor& states, const Tensor& lengths) const {
  if (states.dim() != 3) throw Error("Attention: the states must be [batch, positions, size], not {}", states.shape());
  check_shape("Attention", "lengths", lengths, {states.size(0)});
  const Tensor values = without_padding("Attention", states, lengths);
  return {key_ ? (*key_)(values) : values, values,
          lengths.defined() ? unsqueeze(length_mask(lengths, states.size(1)), 1) : Tensor()};
}

Attended Attention::operator()(const Tensor& query, const Memory& memory) const {
  if ((query.dim() != 2 && query.dim() != 3) || query.size(0) != memory.keys.size(0)) {
    throw Error("Attention: a query of shape {} does not fit states of shape {}", query.shape(), memory.values.shape());
  }
  if (query.dim() == 2) {
    const Attended one = (*this)(unsqueeze(query, 1), memory);
    return {squeeze(one.context, 1), squeeze(one.weights, 1)};
  }
  return window_ > 0 ? local(query, memory) : global(query, memory);
}

Attended Attention::global(const Tensor& query, const Memory& memory) const {
  if (!v_) return attention(query, memory.keys, memory.values, {.mask = memory.mask});
  const Tensor pairs =
      tanh(unsqueeze((*query_)(query), 2) + unsqueeze(memory.keys, 1));  // [batch, queries, positions, size]
  const Tensor weights = softmax(squeeze((*v_)(pairs), -1), -1, memory.mask);
  return {matmul(weights, memory.values), weights};
}

/// Luong et al. 2015, eq. 9 and 10.
Attended Attention::local(const Tensor& query, const Memory& memory) const {
  const int64_t positions = memory.keys.size(1);
  const Tensor real = memory.mask.defined() ? memory.mask : ones({1, 1, positions}, DType::boolean);
  const Tensor centre = sum(real, -1, true) * sigmoid((*position_)(tanh((*position_hidden_)(query))));
  const Tensor offsets = arange(positions) - centre;  // [batch, queries, positions]
  const Tensor aligned = global(query, {memory.keys, memory.values, real & (abs(detach(offsets)) <= window_)}).weights;
  const Tensor weights = aligned * exp(-2 * square(offsets / window_));
  return {matmul(weights, memory.values), weights};
}

}  // namespace reel::nn
