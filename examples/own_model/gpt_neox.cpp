// A pretrained family that Reel lacks: GPT-NeoX (Black et al. 2022), the model of Pythia. Its scopes have the names of
// transformers' modules, so a checkpoint loads, and a fine-tuned one exports, with no renaming.
//
//     hf download EleutherAI/pythia-70m --local-dir pythia-70m
//     echo "The capital of France is" | gpt_neox translate --model pythia-70m --max-length 20
#include <reel/command.h>
#include <reel/models/pretrained/folder.h>
#include <reel/reel.h>

using namespace reel;
using seq2seq::Settings;

struct Config {
  explicit Config(const Settings& s) : settings(s) {
    s.require("use_parallel_residual", true);
    s.require("attention_bias", true);
    s.require("tie_word_embeddings", false);
    s.require("hidden_dropout", 0.0);
    if (s.has("rope_scaling")) s.refuse("rope_scaling");
    rope.require<std::string>("rope_type", "default");
  }

  const Settings& settings;
  Settings rope = settings.get("rope_parameters", Settings());
  int64_t vocab = settings.size("vocab_size");
  int64_t hidden = settings.size("hidden_size");
  nn::Heads heads{.count = settings.size("num_attention_heads"), .dropout = settings.get("attention_dropout", 0.0)};
  nn::NormOptions norm{settings.get("layer_norm_eps", 1e-5)};
  double theta = rope.get("rope_theta", settings.get("rotary_emb_base", 10'000.0));
  double turned_share = rope.get("partial_rotary_factor", settings.get("rotary_pct", 0.25));
  int64_t turned = static_cast<int64_t>(turned_share * static_cast<double>(hidden)) / heads.count;  ///< of each head
};

struct Layer {
  Layer(const Scope& scope, const Config& c)
      : input_layernorm(scope / "input_layernorm", c.hidden, c.norm),
        post_attention_layernorm(scope / "post_attention_layernorm", c.hidden, c.norm),
        query_key_value(scope / "attention.query_key_value", c.hidden, 3 * c.hidden),
        dense(scope / "attention.dense", c.hidden, c.hidden),
        up(scope / "mlp.dense_h_to_4h", c.hidden, c.settings.size("intermediate_size")),
        down(scope / "mlp.dense_4h_to_h", up.weight.size(0), c.hidden),
        activation(pretrained::activation_of(c.settings, "hidden_act", "gelu")),
        heads(c.heads),
        turned(c.turned) {}

  /// Only the start of each head is turned. x [rows, time, heads, size] -> [rows, time, hidden]
  Tensor with_positions(const Tensor& x, const nn::Rotation& turn) const {
    const Tensor start = slice(x, 3, 0, turned);
    return flatten(cat({reshape(turn(flatten(start, 2)), start.shape()), slice(x, 3, turned)}, 3), 2);
  }

  /// x [rows, time, hidden] -> the same
  Tensor operator()(const Tensor& x, const nn::Rotation& turn, const nn::Masking& masking, nn::KeyValues& past) const {
    // One product gives each head its query, key and value, side by side.
    const Tensor joined = query_key_value(input_layernorm(x));
    const std::vector<Tensor> parts = chunk(reshape(joined, {x.size(0), x.size(1), heads.count, -1}), 3, 3);
    past.append({with_positions(parts[1], turn), flatten(parts[2], 2)});
    const Tensor attended = dense(nn::attend_by_head(with_positions(parts[0], turn), past, heads, masking));
    // The feed-forward network reads the same input as attention does.
    return x + attended + down(nn::activate(up(post_attention_layernorm(x)), activation));
  }

  nn::LayerNorm input_layernorm, post_attention_layernorm;
  nn::Linear query_key_value, dense, up, down;
  nn::Activation activation;
  nn::Heads heads;
  int64_t turned;
};

struct GPTNeoX : seq2seq::LanguageModel {
  GPTNeoX(const Scope& scope, const Settings& settings) : GPTNeoX(scope, Config(settings)) {}

  GPTNeoX(const Scope& scope, const Config& c)
      : embed_in(scope / "gpt_neox.embed_in", c.vocab, c.hidden),
        layers(nn::make_layers<Layer>(scope / "gpt_neox.layers", c.settings.size("num_hidden_layers"), c)),
        final_layer_norm(scope / "gpt_neox.final_layer_norm", c.hidden, c.norm),
        embed_out(scope / "embed_out", c.hidden, c.vocab, {.bias = false}),
        rotary(c.turned, {.theta = c.theta}),
        positions(c.settings.size("max_position_embeddings")) {}

  Tensor decode(const Tensor& ids, nn::TransformerCache& cache, Tensor*) const override {
    Tensor x = embed_in(ids);
    const nn::Rotation turn = rotary.at(cache.next_positions(ids.size(1)), x.dtype());
    const nn::Masking masking = cache.next_masking(ids.size(1));
    for (size_t i = 0; i < layers.size(); ++i) {
      x = cache.run_layer(
          i, x, [=, this](const Tensor& x, nn::KeyValues& past) { return layers[i](x, turn, masking, past); });
    }
    return final_layer_norm(x);
  }

  const nn::Linear& head() const override { return embed_out; }
  seq2seq::Limits limits() const override { return {positions}; }

  nn::Embedding embed_in;
  std::vector<Layer> layers;
  nn::LayerNorm final_layer_norm;
  nn::Linear embed_out;
  nn::RotaryPositions rotary;
  int64_t positions;
};

int main(int argc, char** argv) {
  seq2seq::Family family = seq2seq::family_of<GPTNeoX>("gpt_neox");
  family.training = {
      .fine_tuning_lr = 5e-5, .batch = 8, .label_smoothing = 0, .dropout_settings = {"attention_dropout"}};
  family.prepare = [](Settings&, TensorFiles& weights) {
    for (const std::string& name : weights.names()) {
      const bool is_mask = name.ends_with(".attention.bias") || name.ends_with(".masked_bias");
      if (is_mask || name.ends_with(".inv_freq")) weights.erase(name);  // these are computed
    }
  };
  return seq2seq::run_command(argc, argv, {family});
}
