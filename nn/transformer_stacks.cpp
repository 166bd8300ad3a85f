#include <reel/core/checkpoint.h>
#include <reel/nn/packed_rows.h>
#include <reel/nn/transformer.h>
#include <reel/ops/logic.h>

namespace reel::nn {
namespace {

template <class Layer>
std::vector<Layer> make_stack(const Scope& scope, int64_t width, int64_t heads, int64_t count,
                              const TransformerOptions& options) {
  constexpr int64_t most_layers = 1000;
  if (count < 1 || count > most_layers) {
    throw Error("a Transformer has from 1 to {} layers, not {}", most_layers, count);
  }
  std::vector<Layer> layers;
  layers.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    layers.push_back(options.shared && i > 0 ? layers[0] : Layer(scope / "layers" / i, width, heads, options));
  }
  return layers;
}

std::function<Tensor(const Tensor&)> make_last_norm(const Scope& scope, int64_t width,
                                                    const TransformerOptions& options) {
  if (options.norm_first) return detail::Residual(scope / "norm", width, options).norm;
  return [](const Tensor& x) { return x; };
}

/// Adds the mask that hides a cache's padding from x [batch, time, width].
Masking with_padding_of(const TransformerCache& cache, Masking masking, const Tensor& x) {
  if (!cache.padding.defined()) return masking;
  const Tensor real = cache.next_masking(x.size(1)).mask;
  masking.mask = masking.mask.defined() ? masking.mask & real : real;
  return masking;
}

}  // namespace

TransformerEncoder::TransformerEncoder(const Scope& scope, int64_t width, int64_t heads, int64_t layers,
                                       const TransformerOptions& options)
    : layers(make_stack<TransformerEncoderLayer>(scope, width, heads, layers, options)),
      norm_(make_last_norm(scope, width, options)) {}

Tensor TransformerEncoder::operator()(const Tensor& x, const Masking& masking, TransformerCache* cache) const {
  if (cache) {
    cache->past.resize(layers.size());
    const Masking without_padding = with_padding_of(*cache, masking, x);
    Tensor h = x;
    for (size_t i = 0; i < layers.size(); ++i) {
      h = cache->run_layer(
          i, h, [=, this](const Tensor& x, KeyValues& past) { return layers[i](x, without_padding, &past); });
    }
    return norm_(h);
  }
  // Without a cache, the layers run on the real tokens only.
  const PackedRows packed(x, masking.lengths);
  const Masking among_rows = packed.masking(masking);
  Tensor h = packed.rows;
  for (const TransformerEncoderLayer& layer : layers) {
    h = run_layer(h, [&layer, among_rows](const Tensor& x) { return layer(x, among_rows); });
  }
  return packed.padded(norm_(h));
}

TransformerDecoder::TransformerDecoder(const Scope& scope, int64_t width, int64_t heads, int64_t layers,
                                       const TransformerOptions& options)
    : layers(make_stack<TransformerDecoderLayer>(scope, width, heads, layers, options)),
      norm_(make_last_norm(scope, width, options)) {}

Tensor TransformerDecoder::operator()(const Tensor& x, const Tensor& memory, const Tensor& memory_lengths,
                                      const Masking& masking) const {
  if (x.dim() != memory.dim() || (x.dim() == 3 && x.size(0) != memory.size(0))) {
    throw Error("TransformerDecoder: an input {} does not pair up with a memory {}", x.shape(), memory.shape());
  }
  const PackedRows packed(x, masking.lengths);
  const PackedRows states(memory, memory_lengths);
  const Masking among_rows = packed.masking(masking);
  Tensor h = packed.rows;
  for (const TransformerDecoderLayer& layer : layers) {
    h = run_layer(h, [&layer, among_rows, rows = states.rows, lengths = states.lengths](const Tensor& x) {
      return layer(x, layer.multihead_attn.remember(rows, lengths), among_rows);
    });
  }
  return packed.padded(norm_(h));
}

TransformerCache TransformerDecoder::remember(const Tensor& memory, const Tensor& memory_lengths) const {
  TransformerCache cache{.past = std::vector<KeyValues>(layers.size())};
  for (const TransformerDecoderLayer& layer : layers) {
    cache.memory.push_back(layer.multihead_attn.remember(memory, memory_lengths));
  }
  return cache;
}

Tensor TransformerDecoder::step(const Tensor& x, TransformerCache& cache, const Masking& masking,
                                Tensor* weights) const {
  if (x.dim() != 3 || cache.memory.size() != layers.size() || cache.past.size() != layers.size()) {
    throw Error("TransformerDecoder: a step takes [batch, time, width], here {}, and the cache that remember made",
                x.shape());
  }
  const Masking without_padding = with_padding_of(cache, masking, x);
  Tensor h = x;
  for (size_t i = 0; i < layers.size(); ++i) {
    h = layers[i](h, cache.memory[i], without_padding, &cache.past[i], i == cache.aligning_layer() ? weights : nullptr);
  }
  return norm_(h);
}

}  // namespace reel::nn
