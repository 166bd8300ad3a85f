// Llama (Touvron et al. 2023), and so SmolLM2. Qwen2 adds biases to the queries, keys and values, and Qwen3 normalises
// each head of the queries and keys.
#include <reel/models/families/families.h>
#include <reel/models/pretrained/folder.h>
#include <reel/reel.h>

namespace reel::families {
namespace llama_model {
namespace {

using seq2seq::Settings;

/// transformers 5 keeps all of this in rope_parameters. Before, it had rope_theta and rope_scaling.
nn::RotaryOptions rotary_of(const Settings& s) {
  const Settings rope = s.get("rope_scaling", s.get("rope_parameters", Settings()));
  nn::RotaryOptions options{.theta = rope.get("rope_theta", s.get("rope_theta", 10'000.0))};
  s.require("partial_rotary_factor", 1.0);
  rope.require("partial_rotary_factor", 1.0);
  const std::string type_name = rope.has("rope_type") ? "rope_type" : "type";
  if (rope.get(type_name, "default") == "default") return options;
  rope.require(type_name, "llama3");
  options.scaling = {rope.get<double>("factor"), rope.get<double>("low_freq_factor"),
                     rope.get<double>("high_freq_factor"), rope.size("original_max_position_embeddings")};
  return options;
}

struct Config {
  explicit Config(const Settings& s) : settings(s) {
    s.require("use_sliding_window", false);
    for (const std::string& type : s.get("layer_types", std::vector<std::string>())) {
      if (type != "full_attention") s.refuse("layer_types");
    }
  }

  const Settings& settings;
  std::string type = settings.get("model_type", "llama");
  int64_t vocab = settings.size("vocab_size", type == "llama" ? 32'000 : 151'936);
  int64_t hidden = settings.size("hidden_size", 4096);
  int64_t inner = settings.size("intermediate_size", type == "llama" ? 11'008 : 22'016);
  int64_t layers = settings.size("num_hidden_layers", 32);
  int64_t heads = settings.size("num_attention_heads", 32);
  int64_t key_heads = settings.size("num_key_value_heads", heads);
  int64_t head_size = settings.size("head_dim", type == "qwen3" ? 128 : hidden / heads);
  int64_t positions = settings.size("max_position_embeddings", type == "llama" ? 2048 : 32'768);
  bool output_bias = type != "qwen2" && settings.get("attention_bias", false);
  bool projection_bias = type == "qwen2" || output_bias;
  bool mlp_bias = type == "llama" && settings.get("mlp_bias", false);
  bool is_tied = settings.get("tie_word_embeddings", false);
  double dropout = settings.get("attention_dropout", 0.0);
  nn::RMSNormOptions norm{settings.get("rms_norm_eps", 1e-6)};
  nn::Activation activation = pretrained::activation_of(settings, "hidden_act", "silu");
};

struct Attention {
  Attention(const Scope& scope, const Config& c)
      : q_proj(scope / "q_proj", c.hidden, c.heads * c.head_size, {.bias = c.projection_bias}),
        k_proj(scope / "k_proj", c.hidden, c.key_heads * c.head_size, {.bias = c.projection_bias}),
        v_proj(scope / "v_proj", c.hidden, c.key_heads * c.head_size, {.bias = c.projection_bias}),
        o_proj(scope / "o_proj", c.heads * c.head_size, c.hidden, {.bias = c.output_bias}),
        heads{c.heads, c.key_heads, c.dropout} {
    if (c.type != "qwen3") return;
    q_norm.emplace(scope / "q_norm", c.head_size, c.norm);
    k_norm.emplace(scope / "k_norm", c.head_size, c.norm);
  }

  /// x [rows, time, heads * head size] -> the same
  static Tensor each_head(const std::optional<nn::RMSNorm>& norm, const Tensor& x) {
    return norm ? reshape((*norm)(reshape(x, {-1, norm->weight.size(0)})), x.shape()) : x;
  }

  /// x [rows, time, hidden] -> the same
  Tensor operator()(const Tensor& x, const nn::Rotation& turn, const nn::Masking& masking, nn::KeyValues& past) const {
    const Tensor queries = turn(each_head(q_norm, q_proj(x)));
    past.append({turn(each_head(k_norm, k_proj(x))), v_proj(x)});
    return o_proj(nn::attend_by_head(queries, past, heads, masking));
  }

  nn::Linear q_proj, k_proj, v_proj, o_proj;
  std::optional<nn::RMSNorm> q_norm, k_norm;
  nn::Heads heads;
};

struct Layer {
  Layer(const Scope& scope, const Config& c)
      : input_layernorm(scope / "input_layernorm", c.hidden, c.norm),
        self_attn(scope / "self_attn", c),
        post_attention_layernorm(scope / "post_attention_layernorm", c.hidden, c.norm),
        gate_proj(scope / "mlp.gate_proj", c.hidden, c.inner, {.bias = c.mlp_bias}),
        up_proj(scope / "mlp.up_proj", c.hidden, c.inner, {.bias = c.mlp_bias}),
        down_proj(scope / "mlp.down_proj", c.inner, c.hidden, {.bias = c.mlp_bias}),
        activation(c.activation) {}

  /// x [rows, time, hidden] -> the same
  Tensor operator()(const Tensor& x, const nn::Rotation& turn, const nn::Masking& masking, nn::KeyValues& past) const {
    // Each position attends to itself and the earlier ones.
    const Tensor y = x + self_attn(input_layernorm(x), turn, masking, past);
    // Then each goes through a gated feed-forward network (Shazeer 2020).
    const Tensor h = post_attention_layernorm(y);
    return y + down_proj(nn::activate(gate_proj(h), activation) * up_proj(h));
  }

  nn::RMSNorm input_layernorm;
  Attention self_attn;
  nn::RMSNorm post_attention_layernorm;
  nn::Linear gate_proj, up_proj, down_proj;
  nn::Activation activation;
};

class Llama : public seq2seq::LanguageModel {
 public:
  Llama(const Scope& scope, const Settings& settings) : Llama(scope, Config(settings)) {}

  Tensor decode(const Tensor& ids, nn::TransformerCache& cache, Tensor*) const override {
    Tensor x = embed_tokens_(ids);
    const nn::Rotation turn = rotary_.at(cache.next_positions(ids.size(1)), x.dtype());
    const nn::Masking masking = cache.next_masking(ids.size(1));
    for (size_t i = 0; i < layers_.size(); ++i) {
      x = cache.run_layer(
          i, x, [=, this](const Tensor& x, nn::KeyValues& past) { return layers_[i](x, turn, masking, past); });
    }
    return norm_(x);
  }

  const nn::Linear& head() const override { return lm_head_; }
  seq2seq::Limits limits() const override { return limits_; }
  int64_t cache_width() const override { return 2 * std::ssize(layers_) * layers_[0].self_attn.k_proj.weight.size(0); }

 private:
  Llama(const Scope& scope, const Config& c)
      : embed_tokens_(scope / "model.embed_tokens", c.vocab, c.hidden, {init::normal(0, 0.02)}),
        layers_(nn::make_layers<Layer>(scope / "model.layers", c.layers, c)),
        norm_(scope / "model.norm", c.hidden, c.norm),
        lm_head_(scope / "lm_head", c.hidden, c.vocab,
                 {.bias = false, .tied_weight = c.is_tied ? embed_tokens_.weight : Tensor()}),
        rotary_(c.head_size, rotary_of(c.settings)),
        limits_{c.positions, c.vocab} {}

  nn::Embedding embed_tokens_;
  std::vector<Layer> layers_;
  nn::RMSNorm norm_;
  nn::Linear lm_head_;
  nn::RotaryPositions rotary_;
  seq2seq::Limits limits_;
};

}  // namespace
}  // namespace llama_model

seq2seq::Family llama(const std::string& model_type) {
  seq2seq::Family family = seq2seq::family_of<llama_model::Llama>(model_type);
  family.training = {
      .fine_tuning_lr = 5e-5, .batch = 8, .label_smoothing = 0, .dropout_settings = {"attention_dropout"}};
  family.prepare = [](seq2seq::Settings&, TensorFiles& weights) {
    for (const std::string& name : weights.names()) {
      if (name.ends_with("rotary_emb.inv_freq")) weights.erase(name);  // older files have it, but it is computed
    }
  };
  return family;
}

}  // namespace reel::families
