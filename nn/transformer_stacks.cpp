#include <reel/core/creation.h>
#include <reel/nn/internal/cache.h>
#include <reel/nn/internal/lengths.h>
#include <reel/nn/transformer.h>
#include <reel/ops/index.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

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

/// Packs a padded batch [batch, time, width] into [tokens, width], by dropping the padding. An input of any other shape
/// stays as it is.
class Packed {
 public:
  Packed(const char* layer, const Tensor& x, const Tensor& given) : rows(x), lengths(given), shape_(x.shape()) {
    if (x.dim() != 3) return;
    if (!given.defined()) lengths = full({x.size(0)}, static_cast<double>(x.size(1)), DType::i64);
    positions_ = flatten(nonzero(flatten(real_positions(layer, x, lengths))));
    rows = flatten(x, 0, 1);
    if (positions_.numel() < rows.size(0)) rows = index_select(rows, 0, positions_);
  }

  /// The masking for self-attention among the packed rows. The mask and the bias are cut to the longest length.
  Masking masking(Masking m) const {
    m.lengths = lengths;
    for (Tensor* x : {&m.mask, &m.bias}) {
      if (!x->defined() || !positions_.defined() || lengths.numel() == 0) continue;
      for (int64_t dim = std::max<int64_t>(x->dim() - 2, 0); dim < x->dim(); ++dim) {
        if (x->size(dim) == shape_[1]) *x = slice(*x, dim, 0, max(lengths).item<int64_t>());
      }
    }
    return m;
  }

  /// y [tokens, width] -> [batch, time, width], with zeros for the padding
  Tensor padded(const Tensor& y) const {
    if (y.numel() == shape_.numel()) return reshape(y, shape_);
    return reshape(index_add(zeros({shape_[0] * shape_[1], shape_[2]}, y.type()), 0, positions_, y), shape_);
  }

  Tensor rows, lengths;

 private:
  Shape shape_;
  Tensor positions_;  // [tokens]: where each lies in the flattened batch
};

void keep_rows_of(std::vector<KeyValues>& layers, const Tensor& rows) {
  for (KeyValues& layer : layers) {
    for (Tensor* x : {&layer.keys, &layer.values, &layer.lengths}) {
      if (x->defined()) keep_rows(*x, rows);
    }
  }
}

/// The memory has `groups` rows, each shared by as many adjacent rows of the past. Throws if keeping `rows`, out of
/// `rows_before`, would move a row into another group.
void check_rows_stay_in_groups(const Tensor& rows, int64_t rows_before, int64_t groups) {
  const std::vector<int64_t> kept = rows.to_vector<int64_t>();
  const int64_t count = rows.numel();
  for (int64_t place = 0; place < count; ++place) {
    const int64_t row = kept[place];
    if (count % groups == 0 && row * groups / rows_before == place * groups / count) continue;
    throw Error("TransformerCache: row {} would read another row's memory; name the memory's rows too", row);
  }
}

}  // namespace

void TransformerCache::keep(const Tensor& rows, const Tensor& memory_rows) {
  if (!memory.empty() && !memory_rows.defined()) {
    const int64_t groups = memory[0].keys.size(0);
    const int64_t rows_before = length() > 0 ? past[0].keys.size(0) : groups;
    check_rows_stay_in_groups(rows, rows_before, groups);
  }
  keep_rows_of(past, rows);
  if (memory_rows.defined()) keep_rows_of(memory, memory_rows);
}

TransformerEncoder::TransformerEncoder(const Scope& scope, int64_t width, int64_t heads, int64_t layers,
                                       const TransformerOptions& options)
    : layers(make_stack<TransformerEncoderLayer>(scope, width, heads, layers, options)),
      norm_(make_last_norm(scope, width, options)) {}

Tensor TransformerEncoder::operator()(const Tensor& x, const Masking& masking, TransformerCache* cache) const {
  if (cache) {
    cache->past.resize(layers.size());
    Tensor h = x;
    for (size_t i = 0; i < layers.size(); ++i) h = layers[i](h, masking, &cache->past[i]);
    return norm_(h);
  }
  // Without a cache, the layers run on the real tokens only.
  const Packed packed("TransformerEncoder", x, masking.lengths);
  const Masking among_rows = packed.masking(masking);
  Tensor h = packed.rows;
  for (const TransformerEncoderLayer& layer : layers) h = layer(h, among_rows);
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
  const Packed packed("TransformerDecoder", x, masking.lengths);
  const Packed states("TransformerDecoder", memory, memory_lengths);
  const Masking among_rows = packed.masking(masking);
  Tensor h = packed.rows;
  for (const TransformerDecoderLayer& layer : layers) {
    h = layer(h, layer.multihead_attn.remember(states.rows, states.lengths), among_rows);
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
  Tensor h = x;
  const size_t aligning_layer = std::max<size_t>(layers.size(), 2) - 2;  // the second-to-last, or the only one
  for (size_t i = 0; i < layers.size(); ++i) {
    h = layers[i](h, cache.memory[i], masking, &cache.past[i], i == aligning_layer ? weights : nullptr);
  }
  return norm_(h);
}

}  // namespace reel::nn
