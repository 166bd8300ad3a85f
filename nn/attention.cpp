#include <reel/core/checkpoint.h>
#include <reel/core/creation.h>
#include <reel/nn/attention.h>
#include <reel/nn/internal/lengths.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/matmul.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>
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
    if (query_size != state_size) {
      throw Error("Attention: dot scores need equal sizes, not {} and {}", query_size, state_size);
    }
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

/// queries [batch, queries, size] and keys [batch, positions, size] -> [batch, queries, positions]
///
/// The hidden layer has a vector for each pair of a query and a key. For long sequences, that would be most of a
/// model's memory. So it is then computed for a few queries at a time, and computed again in the backward pass.
Tensor Attention::concat_scores(const Tensor& queries, const Tensor& keys) const {
  const auto scores_of = [v = *v_](const std::vector<Tensor>& inputs) {
    const Tensor pairs = tanh(unsqueeze(inputs[0], 2) + unsqueeze(inputs[1], 1));  // [batch, queries, positions, size]
    return std::vector{squeeze(v(pairs), -1)};
  };
  constexpr int64_t most_positions_kept = 32;  // up to here, the hidden layer is kept for the backward pass
  constexpr int64_t most_elements = 1 << 22;   // of the hidden layer at a time
  if (keys.size(1) <= most_positions_kept) return scores_of({queries, keys})[0];
  const int64_t count = queries.size(1);
  const int64_t at_a_time = std::max<int64_t>(most_elements / (keys.numel() + 1), 1);
  if (count <= at_a_time) return checkpoint(scores_of, {queries, keys})[0];
  std::vector<Tensor> parts;
  for (int64_t first = 0; first < count; first += at_a_time) {
    parts.push_back(checkpoint(scores_of, {slice(queries, 1, first, first + at_a_time), keys})[0]);
  }
  return cat(parts, 1);
}

Attended Attention::global(const Tensor& query, const Memory& memory) const {
  if (!v_) return attention(query, memory.keys, memory.values, {.mask = memory.mask});
  const Tensor weights = softmax(concat_scores((*query_)(query), memory.keys), -1, memory.mask);
  return {matmul(weights, memory.values), weights};
}

/// Luong et al. 2015, eq. 9 and 10.
Attended Attention::local(const Tensor& query, const Memory& memory) const {
  const int64_t positions = memory.keys.size(1);
  const Tensor real = memory.mask.defined() ? memory.mask : ones({1, 1, positions}, DType::boolean);
  // Predict where to look: [batch, queries, 1].
  const Tensor centre = sum(real, -1, true) * sigmoid((*position_)(tanh((*position_hidden_)(query))));
  const Tensor offsets = arange(positions) - centre;  // [batch, queries, positions]
  // Attend within the window around that position.
  const Tensor aligned = global(query, {memory.keys, memory.values, real & (abs(detach(offsets)) <= window_)}).weights;
  // Favour its middle, by a Gaussian with a deviation of half the window.
  const Tensor weights = aligned * exp(-2 * square(offsets / window_));
  return {matmul(weights, memory.values), weights};
}

}  // namespace reel::nn
