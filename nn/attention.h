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

/// The states that attention reads, with all that does not depend on the query worked out once.
struct Memory {
  Tensor keys;    ///< [batch, positions, query size]
  Tensor values;  ///< [batch, positions, state size]
  Tensor mask;    ///< [batch, 1, positions], true at real positions; or undefined
};

class Attention {
 public:
  Attention(const Scope& scope, int64_t query_size, int64_t state_size, Score score = Score::general);

  /// states [batch, positions, state size]; lengths [batch], or left out for whole rows
  Memory remember(const Tensor& states, const Tensor& lengths = {}) const;

  /// query [batch, queries, query size] -> context [batch, queries, state size], weights [batch, queries, positions].
  /// For a query [batch, query size], the results lack that dimension too.
  Attended operator()(const Tensor& query, const Memory& memory) const;

 private:
  std::optional<Linear> key_, query_, v_;
};

}  // namespace reel::nn
