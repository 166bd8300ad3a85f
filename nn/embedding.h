#pragma once

#include <reel/core/parameters.h>

#include <optional>

namespace reel::nn {

struct EmbeddingOptions {
  Initializer init = init::normal(0, 1);
  std::optional<int64_t> padding_idx{};  ///< this row starts as zeros, and gets no gradient
};

/// ids [...] -> their rows of the table [..., size]
struct Embedding {
  Embedding(const Scope& scope, int64_t count, int64_t size, const EmbeddingOptions& options = {});
  Tensor operator()(const Tensor& ids) const;

  Tensor weight;  ///< [count, size]
  std::optional<int64_t> padding_idx;
};

}  // namespace reel::nn
