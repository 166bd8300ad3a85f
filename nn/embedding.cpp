#include <reel/nn/embedding.h>
#include <reel/ops/index.h>

namespace reel::nn {

Embedding::Embedding(const Scope& scope, int64_t count, int64_t size, const EmbeddingOptions& options)
    : weight(scope.parameter("weight", {count, size}, options.init)) {}

Tensor Embedding::operator()(const Tensor& ids) const { return embedding(ids, weight); }

}  // namespace reel::nn
