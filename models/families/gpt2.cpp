// GPT-2 (Radford et al. 2019).
#include <reel/models/families/families.h>
#include <reel/models/pretrained/folder.h>
#include <reel/reel.h>

namespace reel::families {
namespace gpt2_model {
namespace {

using seq2seq::Settings;

struct Config {
  explicit Config(const Settings& s) : settings(s) {
    s.require("scale_attn_weights", true);
    s.require("scale_attn_by_inverse_layer_idx", false);
    s.require("add_cross_attention", false);
  }

  const Settings& settings;
  int64_t vocab = settings.size("vocab_size", 50'257);
  int64_t hidden = settings.size("n_embd", 768);
  int64_t inner = settings.size("n_inner", 4 * hidden);
  int64_t layers = settings.size("n_layer", 12);
  int64_t positions = settings.size("n_positions", 1024);
  bool is_tied = settings.get("tie_word_embeddings", true);
  double embedding_dropout = settings.get("embd_pdrop", 0.1);
  double dropout = settings.get("resid_pdrop", 0.1);
  nn::Heads heads{.count = settings.size("n_head", 12), .dropout = settings.get("attn_pdrop", 0.1)};
  nn::NormOptions norm{settings.get("layer_norm_epsilon", 1e-5)};
  nn::Activation activation = pretrained::activation_of(settings, "activation_function", "gelu_new");
};

Initializer initial() { return init::normal(0, 0.02); }

/// A linear map whose weight is [in, out], the transpose of `nn::Linear`'s.
struct Conv1D {
  Conv1D(const Scope& scope, int64_t in, int64_t out)
      : weight(scope.parameter("weight", {in, out}, initial(), Role::transposed_linear)),
        bias(scope.parameter("bias", {out}, init::constant(0))) {}

  Tensor operator()(const Tensor& x) const { return linear(x, transpose(weight, 0, 1), bias); }

  Tensor weight, bias;
};

struct Block {
  Block(const Scope& scope, const Config& c)
      : ln_1(scope / "ln_1", c.hidden, c.norm),
        c_attn(scope / "attn.c_attn", c.hidden, 3 * c.hidden),
        attn_proj(scope / "attn.c_proj", c.hidden, c.hidden),
        ln_2(scope / "ln_2", c.hidden, c.norm),
        c_fc(scope / "mlp.c_fc", c.hidden, c.inner),
        mlp_proj(scope / "mlp.c_proj", c.inner, c.hidden),
        heads(c.heads),
        activation(c.activation),
        dropout_rate(c.dropout) {}

  /// x [rows, time, hidden] -> the same
  Tensor operator()(const Tensor& x, const nn::Masking& masking, nn::KeyValues& past) const {
    // Each position attends to itself and the earlier ones. One product gives the queries, the keys and the values.
    const std::vector<Tensor> projections = chunk(c_attn(ln_1(x)), 3, -1);
    past.append({projections[1], projections[2]});
    const Tensor y = x + dropout(attn_proj(nn::attend_by_head(projections[0], past, heads, masking)), dropout_rate);
    // Then each goes through the feed-forward network by itself.
    return y + dropout(mlp_proj(nn::activate(c_fc(ln_2(y)), activation)), dropout_rate);
  }

  nn::LayerNorm ln_1;
  Conv1D c_attn, attn_proj;
  nn::LayerNorm ln_2;
  Conv1D c_fc, mlp_proj;
  nn::Heads heads;
  nn::Activation activation;
  double dropout_rate;
};

class GPT2 : public seq2seq::LanguageModel {
 public:
  GPT2(const Scope& scope, const Settings& settings) : GPT2(scope, Config(settings)) {}

  Tensor decode(const Tensor& ids, nn::TransformerCache& cache, Tensor*) const override {
    Tensor x = dropout(wte_(ids) + wpe_(cache.next_positions(ids.size(1))), dropout_rate_);
    const nn::Masking masking = cache.next_masking(ids.size(1));
    for (size_t i = 0; i < blocks_.size(); ++i) {
      x = cache.run_layer(i, x,
                          [=, this](const Tensor& x, nn::KeyValues& past) { return blocks_[i](x, masking, past); });
    }
    return ln_f_(x);
  }

  const nn::Linear& head() const override { return lm_head_; }
  seq2seq::Limits limits() const override { return {wpe_.weight.size(0), wte_.weight.size(0)}; }
  int64_t cache_width() const override { return 2 * std::ssize(blocks_) * wte_.weight.size(1); }

 private:
  GPT2(const Scope& scope, const Config& c)
      : wte_(scope / "transformer.wte", c.vocab, c.hidden, {initial()}),
        wpe_(scope / "transformer.wpe", c.positions, c.hidden, {initial()}),
        blocks_(nn::make_layers<Block>(scope / "transformer.h", c.layers, c)),
        ln_f_(scope / "transformer.ln_f", c.hidden, c.norm),
        lm_head_(scope / "lm_head", c.hidden, c.vocab,
                 {.bias = false, .tied_weight = c.is_tied ? wte_.weight : Tensor()}),
        dropout_rate_(c.embedding_dropout) {}

  nn::Embedding wte_, wpe_;
  std::vector<Block> blocks_;
  nn::LayerNorm ln_f_;
  nn::Linear lm_head_;
  double dropout_rate_;
};

}  // namespace
}  // namespace gpt2_model

seq2seq::Family gpt2() {
  seq2seq::Family family = seq2seq::family_of<gpt2_model::GPT2>("gpt2");
  family.training = {.fine_tuning_lr = 5e-5,
                     .batch = 8,
                     .label_smoothing = 0,
                     .dropout_settings = {"resid_pdrop", "embd_pdrop", "attn_pdrop"}};
  family.prepare = [](seq2seq::Settings&, TensorFiles& weights) {
    for (const std::string& name : weights.names()) {
      if (name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias")) weights.erase(name);  // causal masks
    }
  };
  return family;
}

}  // namespace reel::families
