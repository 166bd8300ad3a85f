#include <reel/core/creation.h>
#include <reel/nn/embedding.h>
#include <reel/ops/index.h>

namespace reel::nn {
namespace {

Initializer with_zero_padding(const EmbeddingOptions& options, int64_t count) {
  if (!options.padding_idx) return options.init;
  const int64_t row = *options.padding_idx;
  if (row < -count || row >= count) throw Error("Embedding: padding_idx {} is out of range for {} rows", row, count);
  return [row, init = options.init](const Tensor& weight, Generator& generator) {
    init(weight, generator);
    weight[row].assign(zeros({}));
  };
}

}  // namespace

Embedding::Embedding(const Scope& scope, int64_t count, int64_t size, const EmbeddingOptions& options)
    : weight(scope.parameter("weight", {count, size}, with_zero_padding(options, count), Role::table)),
      padding_idx(options.padding_idx) {}

Tensor Embedding::operator()(const Tensor& ids) const { return embedding(ids, weight, padding_idx); }

}  // namespace reel::nn
