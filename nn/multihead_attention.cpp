#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/mode.h>
#include <reel/nn/init.h>
#include <reel/nn/internal/cache.h>
#include <reel/nn/internal/lengths.h>
#include <reel/nn/multihead_attention.h>
#include <reel/ops/attention.h>
#include <reel/ops/logic.h>
#include <reel/ops/matmul.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

namespace reel::nn {
namespace {

constexpr auto multihead = "MultiheadAttention";

/// heads * head size
int64_t inner_size(int64_t width, int64_t heads, const MultiheadOptions& options) {
  if (width < 1 || heads < 1 || options.head_size < 0 || (options.head_size == 0 && width % heads != 0)) {
    throw Error("{}: a width of {} cannot be shared among {} heads", multihead, width, heads);
  }
  return options.head_size > 0 ? heads * options.head_size : width;
}

Initializer initializer_of(const MultiheadOptions& options) {
  return options.init ? options.init : init::xavier_uniform();
}

}  // namespace

MultiheadAttention::MultiheadAttention(const Scope& scope, int64_t width, int64_t heads, const MultiheadOptions& o)
    : in_proj_weight(scope.parameter("in_proj_weight", {3 * inner_size(width, heads, o), width}, initializer_of(o))),
      in_proj_bias(o.bias ? scope.parameter("in_proj_bias", {in_proj_weight.size(0)}, init::constant(0)) : Tensor()),
      out_proj(scope / "out_proj", in_proj_weight.size(0) / 3, width, {.bias = false, .init = initializer_of(o)}),
      heads_(heads),
      dropout_(o.dropout),
      scale_(o.scale) {
  if (o.bias) out_proj.bias = (scope / "out_proj").parameter("bias", {width}, init::constant(0));
}

/// x [..., width] -> [..., heads * head size]
///
/// Each projection is a product of its own. With one product for all three, the gradient of each slice of its result
/// would have to be copied.
Tensor MultiheadAttention::project(const Tensor& x, Projection projection) const {
  const OpCall call(in_proj_weight);
  const int64_t size = in_proj_weight.size(0) / 3;
  const int64_t width = in_proj_weight.size(1);
  if (x.dim() < 2 || x.dim() > 3 || x.size(-1) != width) {
    throw Error("{}: an input must be [batch, time, {}] or [tokens, {}], not {}", multihead, width, width, x.shape());
  }
  const int64_t first = static_cast<int64_t>(projection) * size;
  const auto part = [&](const Tensor& all) { return all.defined() ? slice(all, 0, first, first + size) : all; };
  return linear(x, part(in_proj_weight), part(in_proj_bias));
}

/// [..., time, heads * size] -> [..., heads, time, size]
Tensor MultiheadAttention::by_head(const Tensor& x) const {
  Shape shape = x.shape();
  shape[x.dim() - 1] /= heads_;
  shape.insert(x.dim() - 1, heads_);
  return transpose(reshape(x, shape), -3, -2);
}

/// Each head's weighted mean of the values.
/// x [..., time, width] and values [..., heads, positions, size] -> [..., heads, time, size]
Tensor MultiheadAttention::mix(const Tensor& x, const KeyValues& memory, const Tensor& values, const Masking& m) const {
  ScaledDotProductOptions options{m.mask, m.bias, m.causal, dropout_, scale_};
  if (x.dim() == 2) {
    // Packed sequences are kept apart by their lengths.
    options.query_lengths = m.lengths;
    options.key_lengths = memory.lengths;
  } else if (memory.lengths.defined()) {
    // A padded memory needs a mask: [batch, 1, 1, positions].
    const Tensor real = unsqueeze(unsqueeze(real_positions(multihead, memory.keys, memory.lengths), 1), 1);
    options.mask = m.mask.defined() ? m.mask & real : real;
  } else if (m.lengths.defined()) {
    throw Error("{}: `lengths` are those of the queries; a memory's own go to `remember`", multihead);
  }
  return scaled_dot_product_attention(by_head(project(without_padding(multihead, x, m.lengths), Projection::queries)),
                                      by_head(memory.keys), values, options);
}

KeyValues MultiheadAttention::remember(const Tensor& states, const Tensor& lengths) const {
  const Tensor real = without_padding(multihead, states, lengths);
  return {project(real, Projection::keys), project(real, Projection::values), lengths};
}

Tensor MultiheadAttention::attend(const Tensor& x, const KeyValues& memory, const Masking& masking) const {
  const Tensor contexts = mix(x, memory, by_head(memory.values), masking);  // [..., heads, time, size]
  const Tensor joined = flatten(transpose(contexts, -3, -2), -2);           // [..., time, heads * size]
  return out_proj(joined);
}

Tensor MultiheadAttention::operator()(const Tensor& x, const Masking& masking, KeyValues* cache) const {
  const KeyValues own = remember(x, masking.lengths);
  if (!cache) return attend(x, own, masking);
  if (masking.lengths.defined()) {
    throw Error("{}: a cache grows by whole rows, so it takes a mask, not lengths", multihead);
  }
  if (cache->keys.defined()) {
    append(cache->keys, own.keys);
    append(cache->values, own.values);
  } else {
    *cache = own;
  }
  return attend(x, *cache, masking);
}

/// With the identity matrix for values, attention returns its own weights.
Tensor MultiheadAttention::weights(const Tensor& x, const KeyValues& memory, const Masking& masking) const {
  const Evaluation without_dropout;
  Shape shape = by_head(memory.keys).shape();
  shape[shape.size() - 1] = memory.keys.size(-2);
  return mix(x, memory, expand(eye(memory.keys.size(-2), x.type()), shape), masking);
}

}  // namespace reel::nn
