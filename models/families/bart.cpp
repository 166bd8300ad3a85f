// BART (Lewis et al. 2020) and Marian (Junczys-Dowmunt et al. 2018), the model of OPUS-MT. Both are the Transformer of
// Vaswani et al. 2017. BART learns its positions and normalises its embeddings, where Marian adds sines and cosines.
#include <reel/models/families/families.h>
#include <reel/models/pretrained/folder.h>
#include <reel/reel.h>

#include <cmath>

namespace reel::families {
namespace bart_model {
namespace {

using seq2seq::Sequences;
using seq2seq::Settings;

struct Config {
  explicit Config(const Settings& s) : settings(s) {
    s.require("encoder_layerdrop", 0.0);
    s.require("decoder_layerdrop", 0.0);
    s.require("normalize_before", false);
    s.require("add_final_layer_norm", false);
  }

  const Settings& settings;
  bool is_marian = settings.get("model_type", "bart") == "marian";
  bool shares_table = !is_marian || settings.get("share_encoder_decoder_embeddings", true);
  int64_t vocab = settings.size("vocab_size", is_marian ? 58'101 : 50'265);
  int64_t decoder_vocab = shares_table ? vocab : settings.size("decoder_vocab_size", vocab);
  int64_t hidden = settings.size("d_model", 1024);
  int64_t positions = settings.size("max_position_embeddings", 1024);
  bool is_tied = settings.get("tie_word_embeddings", true);
  double embedding_scale = settings.get("scale_embedding", false) ? std::sqrt(hidden) : 1;
  double dropout = settings.get("dropout", 0.1);
  double attention_dropout = settings.get("attention_dropout", 0.0);
  double activation_dropout = settings.get("activation_dropout", 0.0);
  nn::Activation activation = pretrained::activation_of(settings, "activation_function", "gelu");
};

/// Each sublayer adds its output to its input, and normalises the sum. x [..., hidden] -> the same
struct Attention {
  Attention(const Scope& scope, const std::string& name, const Config& c, int64_t head_count)
      : q_proj(scope / name / "q_proj", c.hidden, c.hidden),
        k_proj(scope / name / "k_proj", c.hidden, c.hidden),
        v_proj(scope / name / "v_proj", c.hidden, c.hidden),
        out_proj(scope / name / "out_proj", c.hidden, c.hidden),
        layer_norm(scope / (name + "_layer_norm"), c.hidden),
        heads{.count = head_count, .dropout = c.attention_dropout},
        dropout_rate(c.dropout) {}

  /// To its own sequence, and to `past` if there is one.
  Tensor to_itself(const Tensor& x, const nn::Masking& masking, nn::KeyValues* past) const {
    const nn::KeyValues own{k_proj(x), v_proj(x), masking.lengths};
    if (past) past->append(own);
    return layer_norm(
        x + dropout(out_proj(nn::attend_by_head(q_proj(x), past ? *past : own, heads, masking)), dropout_rate));
  }

  Tensor to_memory(const Tensor& x, const nn::KeyValues& memory, Tensor* weights) const {
    return layer_norm(x + dropout(out_proj(nn::attend_to_memory(q_proj(x), memory, heads, weights)), dropout_rate));
  }

  nn::Linear q_proj, k_proj, v_proj, out_proj;
  nn::LayerNorm layer_norm;
  nn::Heads heads;
  double dropout_rate;
};

/// `side` is "encoder" or "decoder", with which the names of its settings start.
struct Layer {
  Layer(const Scope& scope, const Config& c, const std::string& side)
      : self_attn(scope, "self_attn", c, c.settings.size(side + "_attention_heads", 16)),
        fc1(scope / "fc1", c.hidden, c.settings.size(side + "_ffn_dim", 4096)),
        fc2(scope / "fc2", fc1.weight.size(0), c.hidden),
        final_layer_norm(scope / "final_layer_norm", c.hidden),
        activation(c.activation),
        activation_dropout(c.activation_dropout) {
    if (side == "decoder") encoder_attn.emplace(scope, "encoder_attn", c, self_attn.heads.count);
  }

  Tensor feed_forward(const Tensor& x) const {
    const Tensor units = dropout(nn::activate(fc1(x), activation), activation_dropout);
    return final_layer_norm(x + dropout(fc2(units), self_attn.dropout_rate));
  }

  Attention self_attn;
  std::optional<Attention> encoder_attn;
  nn::Linear fc1, fc2;
  nn::LayerNorm final_layer_norm;
  nn::Activation activation;
  double activation_dropout;
};

/// Marian's positions have all the sines first, and then all the cosines. [time, hidden], from position `first`
Tensor sines_then_cosines(int64_t time, int64_t first, int64_t hidden, DType dtype) {
  const Tensor interleaved = nn::SinusoidalPositions()(zeros({time, hidden}, dtype), first);
  return cat({slice(interleaved, 1, 0, hidden, 2), slice(interleaved, 1, 1, hidden, 2)}, 1);
}

struct Stack {
  static constexpr int64_t unused_positions = 2;  // at the head of BART's table

  /// `shared` is the table of both sides, or undefined.
  Stack(const Scope& scope, const Config& c, const std::string& side, int64_t vocab, const Tensor& shared)
      : table(shared.defined() ? scope.tie("embed_tokens.weight", shared)
                               : nn::Embedding(scope / "embed_tokens", vocab, c.hidden).weight),
        layers(nn::make_layers<Layer>(scope / "layers", c.settings.size(side + "_layers", 12), c, side)),
        embedding_scale(c.embedding_scale),
        dropout_rate(c.dropout) {
    if (c.is_marian) return;
    embed_positions.emplace(scope / "embed_positions", c.positions + unused_positions, c.hidden);
    layernorm_embedding.emplace(scope / "layernorm_embedding", c.hidden);
  }

  /// ids [rows, time], from position `first` -> [rows, time, hidden]
  Tensor embed(const Tensor& ids, int64_t first) const {
    const Tensor x = embedding(ids, table) * embedding_scale;
    if (!embed_positions) return dropout(x + sines_then_cosines(x.size(1), first, x.size(2), x.dtype()), dropout_rate);
    return dropout((*layernorm_embedding)((*embed_positions)(x, first + unused_positions)), dropout_rate);
  }

  Tensor table;
  std::vector<Layer> layers;
  std::optional<nn::LearnedPositions> embed_positions;
  std::optional<nn::LayerNorm> layernorm_embedding;
  double embedding_scale;
  double dropout_rate;
};

class Bart : public seq2seq::CachedModel {
 public:
  Bart(const Scope& scope, const Settings& settings) : Bart(scope, Config(settings)) {}

  nn::TransformerCache encode(const Sequences& source) const override {
    const nn::PackedRows packed(encoder_.embed(source.ids, 0), source.lengths);
    Tensor x = packed.rows;
    for (const Layer& layer : encoder_.layers) {
      x = run_layer(x, [&layer, masking = packed.masking()](const Tensor& x) {
        return layer.feed_forward(layer.self_attn.to_itself(x, masking, nullptr));
      });
    }
    const Tensor states = packed.padded(x);

    nn::TransformerCache cache{.past = std::vector<nn::KeyValues>(decoder_.layers.size())};
    for (const Layer& layer : decoder_.layers) {
      cache.memory.push_back({layer.encoder_attn->k_proj(states), layer.encoder_attn->v_proj(states), source.lengths});
    }
    return cache;
  }

  Tensor decode(const Tensor& ids, nn::TransformerCache& cache, Tensor* attention) const override {
    Tensor x = decoder_.embed(ids, cache.length());
    for (size_t i = 0; i < decoder_.layers.size(); ++i) {
      const Layer& layer = decoder_.layers[i];
      Tensor* weights = i == cache.aligning_layer() ? attention : nullptr;
      x = cache.run_layer(i, x, [&layer, memory = cache.memory[i], weights](const Tensor& x, nn::KeyValues& past) {
        const Tensor y = layer.self_attn.to_itself(x, {.causal = true}, &past);
        return layer.feed_forward(layer.encoder_attn->to_memory(y, memory, weights));
      });
    }
    return x;
  }

  const nn::Linear& head() const override { return lm_head_; }
  seq2seq::Limits limits() const override { return limits_; }
  int64_t cache_width() const override { return 2 * std::ssize(decoder_.layers) * decoder_.table.size(1); }

 private:
  Bart(const Scope& scope, const Config& c)
      : shared_(c.shares_table ? nn::Embedding(scope / "model.shared", c.vocab, c.hidden).weight : Tensor()),
        encoder_(scope / "model.encoder", c, "encoder", c.vocab, shared_),
        decoder_(scope / "model.decoder", c, "decoder", c.decoder_vocab, shared_),
        lm_head_(scope / "lm_head", c.hidden, c.decoder_vocab,
                 {.bias = false, .tied_weight = c.is_tied ? decoder_.table : Tensor()}),
        final_logits_bias_(scope.buffer("final_logits_bias", zeros({1, c.decoder_vocab}))),
        limits_{c.positions, c.vocab} {
    lm_head_.bias = select(final_logits_bias_, 0, 0);
  }

  Tensor shared_;
  Stack encoder_, decoder_;
  nn::Linear lm_head_;
  Tensor final_logits_bias_;  // it is not trained
  seq2seq::Limits limits_;
};

void prepare(Settings& config, TensorFiles& weights) {
  const Config c(config);
  for (const std::string& name : weights.names()) {
    const bool is_computed = c.is_marian && name.ends_with("embed_positions.weight");
    if (is_computed || name.ends_with("coder.version")) weights.erase(name);
  }
  if (!weights.contains("final_logits_bias") && c.decoder_vocab <= text::max_vocab) {
    weights.set("final_logits_bias", zeros({1, c.decoder_vocab}));
  }
}

}  // namespace
}  // namespace bart_model

seq2seq::Family bart(const std::string& model_type) {
  seq2seq::Family family = seq2seq::family_of<bart_model::Bart>(model_type);
  family.training = {.fine_tuning_lr = 3e-5,
                     .batch = model_type == "marian" ? 32 : 8,
                     .dropout_settings = {"dropout", "attention_dropout", "activation_dropout"}};
  family.prepare = bart_model::prepare;
  family.splits_sentences = model_type == "marian";
  return family;
}

}  // namespace reel::families
