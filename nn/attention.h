#pragma once

#include <reel/nn/linear.h>
#include <reel/ops/attention.h>

#include <optional>

namespace reel::nn {

/// How a query h rates a state s (Luong, Pham and Manning 2015, section 3.1).
enum class Score {
  dot,      ///< h . s
  general,  ///< h . (W s), with W named key.weight
  concat,   ///< v . tanh(W [h; s] + b), with W split into query.weight and key.weight, b query.bias, and v v.weight
};

/// The states that attention reads. Whatever does not depend on the query is computed once, by `remember`.
struct Memory {
  Tensor keys;    ///< [batch, positions, query size]
  Tensor values;  ///< [batch, positions, state size]
  Tensor mask;    ///< [batch, 1, positions], true at real positions; or undefined
};

struct AttentionLayerOptions {
  Score score = Score::general;

  /// A window D above 0 gives local attention (Luong et al., section 3.2). A query predicts a position
  /// p = length * sigmoid(v_p . tanh(W_p h)) and attends only within D of it. Its weights are scaled by a Gaussian
  /// around p with deviation D / 2, so they sum to under 1. W_p is named position.0.weight, and v_p position.1.weight.
  int64_t window = 0;
};

class Attention {
 public:
  Attention(const Scope& scope, int64_t query_size, int64_t state_size, const AttentionLayerOptions& options = {});

  /// states [batch, positions, state size]; lengths [batch], or left out for whole rows
  Memory remember(const Tensor& states, const Tensor& lengths = {}) const;

  /// query [batch, queries, query size] -> context [batch, queries, state size], weights [batch, queries, positions].
  /// For a query [batch, query size], the results lack that dimension too.
  Attended operator()(const Tensor& query, const Memory& memory) const;

 private:
  Tensor concat_scores(const Tensor& queries, const Tensor& keys) const;
  Attended global(const Tensor& query, const Memory& memory) const;
  Attended local(const Tensor& query, const Memory& memory) const;

  std::optional<Linear> key_, query_, v_, position_hidden_, position_;
  int64_t window_;
};

}  // namespace reel::nn
