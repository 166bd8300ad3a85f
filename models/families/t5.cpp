// T5 (Raffel et al. 2020). T5 1.1 and Flan-T5 have a gated feed-forward network, and an output layer of their own.
#include <reel/models/families/families.h>
#include <reel/models/pretrained/folder.h>
#include <reel/reel.h>

#include <cmath>

namespace reel::families {
namespace t5_model {
namespace {

using seq2seq::Sequences;
using seq2seq::Settings;

struct Projection {
  nn::Activation activation;
  bool is_gated;
};

Projection projection_of(const Settings& s) {
  using enum nn::Activation;
  const std::map<std::string, Projection> meanings{
      {"relu", {relu, false}},      {"gelu", {gelu, false}},           {"gelu_new", {gelu_tanh, false}},
      {"silu", {silu, false}},      {"gated-gelu", {gelu_tanh, true}}, {"gated-gelu_new", {gelu_tanh, true}},
      {"gated-relu", {relu, true}}, {"gated-silu", {silu, true}}};
  return s.choice("feed_forward_proj", meanings, "relu");
}

struct Config {
  explicit Config(const Settings& s) : settings(s) {
    s.require("decoder_start_token_id", 0);
    s.require("eos_token_id", 1);
  }

  const Settings& settings;
  int64_t vocab = settings.size("vocab_size", 32'128);
  int64_t hidden = settings.size("d_model", 512);
  int64_t inner = settings.size("d_ff", 2048);
  int64_t layers = settings.size("num_layers", 6);
  int64_t decoder_layers = settings.size("num_decoder_layers", layers);
  double dropout = settings.get("dropout_rate", 0.1);
  nn::Heads heads{.count = settings.size("num_heads", 8), .dropout = dropout, .scale = 1};
  int64_t all_heads = heads.count * settings.size("d_kv", 64);
  int64_t buckets = settings.size("relative_attention_num_buckets", 32);
  int64_t max_distance = settings.size("relative_attention_max_distance", 128);
  bool is_tied = settings.get("tie_word_embeddings", true);
  bool scales_output = settings.get("scale_decoder_outputs", is_tied);
  nn::RMSNormOptions norm{settings.get("layer_norm_epsilon", 1e-6)};
  Projection projection = projection_of(settings);
};

nn::Linear make_linear(const Scope& scope, int64_t in, int64_t out) { return {scope, in, out, {.bias = false}}; }

/// Each sublayer normalises its input, and adds its output to that input. x [..., hidden] -> the same
struct Attention {
  Attention(const Scope& scope, const char* name, const Config& c)
      : layer_norm(scope / "layer_norm", c.hidden, c.norm),
        q(make_linear(scope / name / "q", c.hidden, c.all_heads)),
        k(make_linear(scope / name / "k", c.hidden, c.all_heads)),
        v(make_linear(scope / name / "v", c.hidden, c.all_heads)),
        o(make_linear(scope / name / "o", c.all_heads, c.hidden)),
        heads(c.heads) {}

  /// To its own sequence, and to `past` if there is one.
  Tensor to_itself(const Tensor& x, const nn::Masking& masking, nn::KeyValues* past) const {
    const Tensor h = layer_norm(x);
    const nn::KeyValues own{k(h), v(h), masking.lengths};
    if (past) past->append(own);
    return x + dropout(o(nn::attend_by_head(q(h), past ? *past : own, heads, masking)), heads.dropout);
  }

  Tensor to_memory(const Tensor& x, const nn::KeyValues& memory, Tensor* weights) const {
    return x + dropout(o(nn::attend_to_memory(q(layer_norm(x)), memory, heads, weights)), heads.dropout);
  }

  nn::RMSNorm layer_norm;
  nn::Linear q, k, v, o;
  nn::Heads heads;
};

struct FeedForward {
  FeedForward(const Scope& scope, const Config& c)
      : layer_norm(scope / "layer_norm", c.hidden, c.norm),
        wi(make_linear(scope / "DenseReluDense" / (c.projection.is_gated ? "wi_0" : "wi"), c.hidden, c.inner)),
        wo(make_linear(scope / "DenseReluDense.wo", c.inner, c.hidden)),
        activation(c.projection.activation),
        dropout_rate(c.dropout) {
    if (c.projection.is_gated) wi_1 = make_linear(scope / "DenseReluDense.wi_1", c.hidden, c.inner);
  }

  Tensor operator()(const Tensor& x) const {
    const Tensor h = layer_norm(x);
    const Tensor units = nn::activate(wi(h), activation);
    return x + dropout(wo(dropout(wi_1 ? units * (*wi_1)(h) : units, dropout_rate)), dropout_rate);
  }

  nn::RMSNorm layer_norm;
  nn::Linear wi, wo;
  std::optional<nn::Linear> wi_1;
  nn::Activation activation;
  double dropout_rate;
};

struct Block {
  Block(const Scope& scope, const Config& c, bool is_decoder)
      : self_attention(scope / "layer.0", "SelfAttention", c), feed_forward(scope / "layer" / (is_decoder ? 2 : 1), c) {
    if (is_decoder) cross_attention.emplace(scope / "layer.1", "EncDecAttention", c);
  }

  Attention self_attention;
  std::optional<Attention> cross_attention;
  FeedForward feed_forward;
};

/// The first block holds the bias by distance, which all the blocks use.
struct Stack {
  Stack(const Scope& scope, const Config& c, bool is_decoder)
      : blocks(nn::make_layers<Block>(scope / "block", is_decoder ? c.decoder_layers : c.layers, c, is_decoder)),
        distances(scope / "block.0.layer.0.SelfAttention.relative_attention_bias", c.heads.count,
                  {is_decoder, c.buckets, c.max_distance}),
        final_layer_norm(scope / "final_layer_norm", c.hidden, c.norm) {}

  std::vector<Block> blocks;
  nn::RelativePositions distances;
  nn::RMSNorm final_layer_norm;
};

class T5 : public seq2seq::CachedModel {
 public:
  T5(const Scope& scope, const Settings& settings) : T5(scope, Config(settings)) {}

  nn::TransformerCache encode(const Sequences& source) const override {
    const nn::PackedRows packed(dropout(shared_(source.ids), dropout_rate_), source.lengths);
    const nn::Masking masking = packed.masking({.bias = encoder_.distances(source.ids.size(1))});
    Tensor x = packed.rows;
    for (const Block& block : encoder_.blocks) {
      x = run_layer(x, [&block, masking](const Tensor& x) {
        return block.feed_forward(block.self_attention.to_itself(x, masking, nullptr));
      });
    }
    const Tensor states = packed.padded(dropout(encoder_.final_layer_norm(x), dropout_rate_));

    nn::TransformerCache cache{.past = std::vector<nn::KeyValues>(decoder_.blocks.size())};
    for (const Block& block : decoder_.blocks) {
      cache.memory.push_back({block.cross_attention->k(states), block.cross_attention->v(states), source.lengths});
    }
    return cache;
  }

  Tensor decode(const Tensor& ids, nn::TransformerCache& cache, Tensor* attention) const override {
    const nn::Masking masking{.causal = true, .bias = decoder_.distances(ids.size(1), cache.length())};
    Tensor x = dropout(shared_(ids), dropout_rate_);
    for (size_t i = 0; i < decoder_.blocks.size(); ++i) {
      const Block& block = decoder_.blocks[i];
      Tensor* weights = i == cache.aligning_layer() ? attention : nullptr;
      x = cache.run_layer(i, x,
                          [&block, masking, memory = cache.memory[i], weights](const Tensor& x, nn::KeyValues& past) {
                            const Tensor y = block.self_attention.to_itself(x, masking, &past);
                            return block.feed_forward(block.cross_attention->to_memory(y, memory, weights));
                          });
    }
    x = dropout(decoder_.final_layer_norm(x), dropout_rate_);
    return scales_output_ ? x / std::sqrt(x.size(-1)) : x;
  }

  const nn::Linear& head() const override { return lm_head_; }
  seq2seq::Limits limits() const override { return {.vocab = shared_.weight.size(0)}; }
  int64_t cache_width() const override {
    return 2 * std::ssize(decoder_.blocks) * decoder_.blocks[0].self_attention.k.weight.size(0);
  }

 private:
  T5(const Scope& scope, const Config& c)
      : shared_(scope / "shared", c.vocab, c.hidden),
        encoder_(scope / "encoder", c, false),
        decoder_(scope / "decoder", c, true),
        lm_head_(scope / "lm_head", c.hidden, c.vocab,
                 {.bias = false, .tied_weight = c.is_tied ? shared_.weight : Tensor()}),
        dropout_rate_(c.dropout),
        scales_output_(c.scales_output) {
    scope.tie("encoder.embed_tokens.weight", shared_.weight);
    scope.tie("decoder.embed_tokens.weight", shared_.weight);
  }

  nn::Embedding shared_;
  Stack encoder_, decoder_;
  nn::Linear lm_head_;
  double dropout_rate_;
  bool scales_output_;
};

void prepare(Settings& config, TensorFiles& weights) {
  const std::string prefix = "transformer.";
  for (const std::string& name : weights.names()) {
    if (name.starts_with(prefix)) weights.rename(name, name.substr(prefix.size()));
  }
  for (const char* name : {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"}) {
    if (!weights.contains("shared.weight")) weights.rename(name, "shared.weight");  // a file may keep any of its names
  }
  weights.erase("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight");  // which nothing reads

  // transformers 5 says that every T5 is tied, so only the weights tell whether it has an output layer of its own.
  const bool says_tied = config.get("tie_word_embeddings", true);
  const bool has_own_head = weights.contains("lm_head.weight") && weights.contains("shared.weight") &&
                            !weights.are_equal("lm_head.weight", "shared.weight");
  if (has_own_head != says_tied) return;
  config.set("scale_decoder_outputs", config.get("scale_decoder_outputs", says_tied));
  config.set("tie_word_embeddings", !has_own_head);
}

}  // namespace
}  // namespace t5_model

seq2seq::Family t5() {
  seq2seq::Family family = seq2seq::family_of<t5_model::T5>("t5");
  family.training.dropout_settings = {"dropout_rate"};
  family.prepare = t5_model::prepare;
  family.follows_generation_settings = false;  // its folders state none for translation, where a beam does better
  family.splits_sentences.reset();
  return family;
}

}  // namespace reel::families
