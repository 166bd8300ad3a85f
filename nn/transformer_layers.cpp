#include <reel/nn/init.h>
#include <reel/nn/internal/lengths.h>
#include <reel/nn/normalization.h>
#include <reel/nn/transformer.h>
#include <reel/ops/activation.h>
#include <reel/ops/dropout.h>
#include <reel/ops/math.h>

namespace reel::nn {
namespace {

constexpr int64_t default_feed_forward_ratio = 4;  // to the width, as in Vaswani et al. 2017

MultiheadOptions attention_options(const TransformerOptions& o) {
  return {o.attention_dropout.value_or(o.dropout), o.bias, o.head_size, o.scale, o.init};
}

LinearOptions linear_options(const TransformerOptions& o) {
  return {.bias = o.bias, .init = o.init ? o.init : init::xavier_uniform()};
}

}  // namespace

Tensor activate(const Tensor& x, Activation activation) {
  if (activation == Activation::relu) return relu(x);
  if (activation == Activation::gelu) return gelu(x);
  if (activation == Activation::silu) return silu(x);
  return gelu_tanh(x);
}

detail::Residual::Residual(const Scope& scope, int64_t width, const TransformerOptions& o)
    : norm_first(o.norm_first), dropout_rate(o.dropout) {
  if (o.rms_norm) {
    norm = RMSNorm(scope, width, {o.eps});
  } else {
    norm = LayerNorm(scope, width, {o.eps, o.bias});
  }
}

Tensor detail::Residual::operator()(const Tensor& x, const std::function<Tensor(const Tensor&)>& sublayer) const {
  if (norm_first) return x + dropout(sublayer(norm(x)), dropout_rate);
  return norm(x + dropout(sublayer(x), dropout_rate));
}

detail::FeedForward::FeedForward(const Scope& scope, int64_t width, const TransformerOptions& o)
    : linear1(scope / "linear1", width, o.feed_forward == 0 ? default_feed_forward_ratio * width : o.feed_forward,
              linear_options(o)),
      linear2(scope / "linear2", linear1.weight.size(0), width, linear_options(o)),
      activation(o.activation),
      dropout_rate(o.feed_forward_dropout.value_or(o.dropout)) {
  if (o.gated) linear3.emplace(scope / "linear3", width, linear1.weight.size(0), linear_options(o));
}

Tensor detail::FeedForward::operator()(const Tensor& x) const {
  const Tensor hidden = activate(linear1(x), activation);
  return linear2(dropout(linear3 ? hidden * (*linear3)(x) : hidden, dropout_rate));
}

TransformerEncoderLayer::TransformerEncoderLayer(const Scope& scope, int64_t width, int64_t heads,
                                                 const TransformerOptions& options)
    : self_attn(scope / "self_attn", width, heads, attention_options(options)),
      feed_forward_(scope, width, options),
      self_attention_block_(scope / "norm1", width, options),
      feed_forward_block_(scope / "norm2", width, options) {}

Tensor TransformerEncoderLayer::operator()(const Tensor& x, const Masking& masking, KeyValues* cache) const {
  const Tensor real = without_padding("TransformerEncoderLayer", x, masking.lengths);
  // Each position attends to the others.
  const Tensor y = self_attention_block_(real, [&](const Tensor& h) { return self_attn(h, masking, cache); });
  // Then each goes through the feed-forward network by itself.
  return feed_forward_block_(y, std::cref(feed_forward_));
}

TransformerDecoderLayer::TransformerDecoderLayer(const Scope& scope, int64_t width, int64_t heads,
                                                 const TransformerOptions& options)
    : self_attn(scope / "self_attn", width, heads, attention_options(options)),
      multihead_attn(scope / "multihead_attn", width, heads, attention_options(options)),
      feed_forward_(scope, width, options),
      self_attention_block_(scope / "norm1", width, options),
      cross_attention_block_(scope / "norm2", width, options),
      feed_forward_block_(scope / "norm3", width, options) {}

Tensor TransformerDecoderLayer::operator()(const Tensor& x, const KeyValues& memory, Masking masking, KeyValues* cache,
                                           Tensor* weights) const {
  masking.causal = true;
  const auto cross_attention = [&](const Tensor& h) {
    if (h.dim() == 2) return multihead_attn.attend(h, memory, {.lengths = masking.lengths});  // packed
    const Tensor queries = multihead_attn.queries_of(h, {});
    return multihead_attn.out_proj(attend_to_memory(queries, memory, multihead_attn.heads_, weights));
  };
  const Tensor real = without_padding("TransformerDecoderLayer", x, masking.lengths);
  // Each position attends to itself and the earlier ones.
  const Tensor y = self_attention_block_(real, [&](const Tensor& h) { return self_attn(h, masking, cache); });
  // Then to the encoder's states.
  const Tensor z = cross_attention_block_(y, cross_attention);
  // Then each goes through the feed-forward network by itself.
  return feed_forward_block_(z, std::cref(feed_forward_));
}

}  // namespace reel::nn
