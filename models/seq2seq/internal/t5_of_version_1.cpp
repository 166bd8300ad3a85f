#include <reel/models/seq2seq/internal/t5_of_version_1.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/ops/slice.h>

namespace reel::seq2seq {
namespace {

bool is_t5(const TransformerConfig& c) {
  return c.positions == Positions::relative && c.norm_first && c.rms_norm && c.shared_table && !c.bias &&
         !c.scaled_scores && !c.scaled_embeddings;
}

std::string feed_forward_name(const TransformerConfig& c) {
  using enum nn::Activation;
  if (c.gated && c.activation == gelu) throw Error("transformers has no T5 with a gate and an exact GELU");
  const std::map<nn::Activation, std::string> names{
      {relu, "relu"}, {gelu, "gelu"}, {gelu_tanh, c.gated ? "gelu" : "gelu_new"}, {silu, "silu"}};
  return (c.gated ? "gated-" : "") + names.at(c.activation);
}

Settings t5_settings(const TransformerConfig& c) {
  Settings s;
  s.set("model_type", "t5");
  s.set("architectures", std::vector<std::string>{"T5ForConditionalGeneration"});
  s.set("vocab_size", c.target_vocab);
  s.set("d_model", c.hidden);
  s.set("d_ff", c.feed_forward > 0 ? c.feed_forward : 4 * c.hidden);
  s.set("d_kv", c.head_size > 0 ? c.head_size : c.hidden / c.heads);
  s.set("num_heads", c.heads);
  s.set("num_layers", c.layers);
  s.set("num_decoder_layers", c.decoder_layers > 0 ? c.decoder_layers : c.layers);
  s.set("relative_attention_num_buckets", c.buckets);
  s.set("relative_attention_max_distance", c.max_distance);
  s.set("feed_forward_proj", feed_forward_name(c));
  s.set("layer_norm_epsilon", c.eps);
  s.set("dropout_rate", c.dropout);
  s.set("tie_word_embeddings", c.tied_output);
  s.set("scale_decoder_outputs", c.scaled_output);
  s.set("decoder_start_token_id", 0);
  return s;
}

/// "body.decoder.layers.2.norm3.weight" -> "decoder.block.2.layer.2.layer_norm.weight"
std::string t5_name(std::string name, bool is_gated) {
  if (name == "emb.weight") return "shared.weight";
  if (name == "out.weight") return "lm_head.weight";
  if (name.ends_with("_distances.weight")) {
    return fmt::format("{}.block.0.layer.0.SelfAttention.relative_attention_bias.weight",
                       name.starts_with("src") ? "encoder" : "decoder");
  }
  const std::string feed_forward =
      name.starts_with("body.encoder") ? ".layer.1.DenseReluDense." : ".layer.2.DenseReluDense.";
  const std::vector<std::pair<std::string, std::string>> changes{
      {"body.", ""},
      {".layers.", ".block."},
      {".norm.", ".final_layer_norm."},
      {".norm1.", ".layer.0.layer_norm."},
      {".norm2.", ".layer.1.layer_norm."},
      {".norm3.", ".layer.2.layer_norm."},
      {".self_attn.", ".layer.0.SelfAttention."},
      {".multihead_attn.", ".layer.1.EncDecAttention."},
      {".out_proj.", ".o."},
      {".linear1.", feed_forward + (is_gated ? "wi_0." : "wi.")},
      {".linear3.", feed_forward + "wi_1."},
      {".linear2.", feed_forward + "wo."}};
  for (const auto& [ours, theirs] : changes) name = text::replaced(name, ours, theirs);
  return name;
}

}  // namespace

bool convert_t5_of_version_1(const Translator& translator, pretrained::Contents& contents) {
  const auto* model = translator.model<Transformer>();
  if (!model || !is_t5(model->config()) || !translator.parts().source->is_pretrained()) return false;
  contents.config = t5_settings(model->config());
  NamedTensors weights;
  for (const auto& [old_name, x] : contents.weights) {
    const std::string name = t5_name(old_name, model->config().gated);
    if (!name.ends_with("in_proj_weight")) {
      weights[name] = x;
      continue;
    }
    const std::vector<Tensor> thirds = chunk(x, 3);
    for (size_t i = 0; i < thirds.size(); ++i) {
      weights[text::replaced(name, "in_proj_weight", fmt::format("{}.weight", "qkv"[i]))] = thirds[i];
    }
  }
  contents.weights = std::move(weights);
  return true;
}

}  // namespace reel::seq2seq
