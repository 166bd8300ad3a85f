#pragma once

#include <reel/core/parameters.h>

namespace reel::nn {

struct EmbeddingOptions {
  Initializer init = init::normal(0, 1);
};

/// ids [...] -> their rows of the table [..., size]
struct Embedding {
  Embedding(const Scope& scope, int64_t count, int64_t size, const EmbeddingOptions& options = {});
  Tensor operator()(const Tensor& ids) const;

  Tensor weight;  ///< [count, size]
};

}  // namespace reel::nn
