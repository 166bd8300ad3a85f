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
#include <reel/ops/reduce.h>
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

/// [..., time, heads * size] -> [..., heads, time, size]
Tensor by_head(const Tensor& x, int64_t heads) {
  if (x.dim() < 2 || heads < 1 || x.size(-1) % heads != 0) {
    throw Error("{}: shape {} cannot be cut into {} heads", multihead, x.shape(), heads);
  }
  Shape shape = x.shape();
  shape[x.dim() - 1] /= heads;
  shape.insert(x.dim() - 1, heads);
  return transpose(reshape(x, shape), -3, -2);
}

int64_t key_heads(const Heads& heads) { return heads.key_count > 0 ? heads.key_count : heads.count; }

/// Each head's weighted mean of the values.
/// queries [..., time, heads * size] and values [..., key heads, positions, size] -> [..., heads, time, size]
Tensor mix_values(const Tensor& queries, const KeyValues& memory, const Tensor& values, const Heads& heads,
                  const Masking& m) {
  ScaledDotProductOptions options{m.mask, m.bias, m.causal, heads.dropout, heads.scale};
  options.enable_gqa = key_heads(heads) != heads.count;
  if (queries.dim() == 2) {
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
  return scaled_dot_product_attention(by_head(queries, heads.count), by_head(memory.keys, key_heads(heads)), values,
                                      options);
}

/// [batch, heads, time, positions]. With the identity matrix for values, attention returns its own weights.
Tensor weights_by_head(const Tensor& queries, const KeyValues& memory, const Heads& heads, const Masking& masking) {
  const Evaluation without_dropout;
  Shape shape = by_head(memory.keys, key_heads(heads)).shape();
  shape[shape.size() - 1] = memory.keys.size(-2);
  return mix_values(queries, memory, expand(eye(memory.keys.size(-2), queries.type()), shape), heads, masking);
}

}  // namespace

void KeyValues::append(const KeyValues& more) {
  if (lengths.defined() || more.lengths.defined()) {
    throw Error("{}: a cache grows by whole rows, so it takes a mask, not lengths", multihead);
  }
  if (!keys.defined()) {
    *this = more;
    return;
  }
  nn::append(keys, more.keys);
  nn::append(values, more.values);
}

Tensor attend_by_head(const Tensor& queries, const KeyValues& memory, const Heads& heads, const Masking& masking) {
  const Tensor contexts = mix_values(queries, memory, by_head(memory.values, key_heads(heads)), heads, masking);
  return flatten(transpose(contexts, -3, -2), -2);
}

Tensor attend_to_memory(const Tensor& queries, const KeyValues& memory, const Heads& heads, Tensor* weights) {
  const int64_t groups = memory.keys.size(0);
  if (queries.dim() != 3 || memory.keys.dim() != 3 || (groups > 0 && queries.size(0) % groups != 0)) {
    throw Error("{}: the rows of the queries {} cannot share those of the memory {}", multihead, queries.shape(),
                memory.keys.shape());
  }
  // Rows that share a row of memory become one longer row: [groups, rows in a group * time, width].
  const int64_t group_time = groups == 0 ? queries.size(1) : queries.size(0) / groups * queries.size(1);
  const Tensor grouped = reshape(queries, {groups, group_time, queries.size(2)});
  if (weights) {
    const Tensor averaged = mean(weights_by_head(grouped, memory, heads, {}), 1);
    *weights = reshape(averaged, {queries.size(0), queries.size(1), memory.keys.size(1)});
  }
  return reshape(attend_by_head(grouped, memory, heads), queries.shape());
}

MultiheadAttention::MultiheadAttention(const Scope& scope, int64_t width, int64_t heads, const MultiheadOptions& o)
    : in_proj_weight(
          scope.parameter("in_proj_weight", {3 * inner_size(width, heads, o), width}, initializer_of(o), Role::linear)),
      in_proj_bias(o.bias ? scope.parameter("in_proj_bias", {in_proj_weight.size(0)}, init::constant(0)) : Tensor()),
      out_proj(scope / "out_proj", in_proj_weight.size(0) / 3, width, {.bias = false, .init = initializer_of(o)}),
      heads_{.count = heads, .dropout = o.dropout, .scale = o.scale} {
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

Tensor MultiheadAttention::queries_of(const Tensor& x, const Tensor& lengths) const {
  return project(without_padding(multihead, x, lengths), Projection::queries);
}

KeyValues MultiheadAttention::remember(const Tensor& states, const Tensor& lengths) const {
  const Tensor real = without_padding(multihead, states, lengths);
  return {project(real, Projection::keys), project(real, Projection::values), lengths};
}

Tensor MultiheadAttention::attend(const Tensor& x, const KeyValues& memory, const Masking& masking) const {
  return out_proj(attend_by_head(queries_of(x, masking.lengths), memory, heads_, masking));
}

Tensor MultiheadAttention::operator()(const Tensor& x, const Masking& masking, KeyValues* cache) const {
  const KeyValues own = remember(x, masking.lengths);
  if (!cache) return attend(x, own, masking);
  cache->append(own);
  return attend(x, *cache, masking);
}

Tensor MultiheadAttention::weights(const Tensor& x, const KeyValues& memory, const Masking& masking) const {
  return weights_by_head(queries_of(x, masking.lengths), memory, heads_, masking);
}

}  // namespace reel::nn
