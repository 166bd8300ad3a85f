// A Hugging Face folder of T5 (Raffel et al. 2020), as a Transformer.
#include <reel/models/pretrained/internal/folder.h>
#include <reel/models/seq2seq/translator.h>
#include <reel/ops/logic.h>
#include <reel/ops/slice.h>

namespace reel::seq2seq {
namespace {

using pretrained::Json;
using pretrained::setting;

/// In tokens. T5 learned to translate from news and debates, where hardly a sentence has over a hundred words.
constexpr int64_t longest_sentence = 160;

// clang-format off
pretrained::Renames renames() {
  return {
      {"^transformer.", "^"}, {"^shared.", "^emb."}, {"^encoder.embed_tokens.", "^emb."}, {"^decoder.embed_tokens.", "^emb."},
      {"^lm_head.", "^out."},
      {"^encoder.block.0.layer.0.SelfAttention.relative_attention_bias.", "^src_distances."},
      {"^decoder.block.0.layer.0.SelfAttention.relative_attention_bias.", "^tgt_distances."},
      {"^decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.", "^unused."},
      {"^encoder.", "^body.encoder."}, {"^decoder.", "^body.decoder."}, {".block.", ".layers."}, {".final_layer_norm.", ".norm."},
      {".layer.0.layer_norm.", ".norm1."}, {".layer.1.layer_norm.", ".norm2."}, {".layer.2.layer_norm.", ".norm3."},
      {".layer.0.SelfAttention.", ".self_attn."}, {".layer.1.EncDecAttention.", ".multihead_attn."}, {".o.", ".out_proj."},
      {".layer.1.DenseReluDense.", "."}, {".layer.2.DenseReluDense.", "."},
      {".wi.", ".linear1."}, {".wi_0.", ".linear1."}, {".wi_1.", ".linear3."}, {".wo.", ".linear2."}};
}
// clang-format on

/// A configuration may leave out what is t5-small's.
TransformerConfig config_of(const Json& json, bool tied_output) {
  const std::string projection = json.value("feed_forward_proj", "relu");
  const bool gated = projection.starts_with("gated-");
  const auto size = [&](const char* name, int64_t usual) { return setting(json, name, usual); };
  return {.hidden = size("d_model", 512),
          .layers = size("num_layers", 6),
          .heads = size("num_heads", 8),
          .feed_forward = size("d_ff", 2048),
          .dropout = json.value("dropout_rate", 0.1),
          .inner_dropout = json.value("dropout_rate", 0.1),
          .positions = Positions::relative,
          .tied_output = tied_output,
          .decoder_layers = size("num_decoder_layers", 0),
          .head_size = size("d_kv", 64),
          .activation =
              pretrained::activation_named(projection == "gated-gelu" ? "gelu_new" : projection.substr(gated ? 6 : 0)),
          .gated = gated,
          .eps = json.value("layer_norm_epsilon", 1e-6),
          .buckets = size("relative_attention_num_buckets", 32),
          .max_distance = size("relative_attention_max_distance", 128),
          .rms_norm = true,
          .bias = false,
          .final_dropout = true,
          .scaled_scores = false,
          .scaled_embeddings = false,
          .scaled_output = json.value("scale_decoder_outputs", json.value("tie_word_embeddings", true))};
}

}  // namespace

Translator Translator::load_t5(const std::string& folder) {
  return pretrained::with_folder(folder, [](const pretrained::Folder& files) {
    if (files.family() != "t5") throw Error("it is a {}, which has no decoder to translate with", files.family());
    NamedTensors weights = files.weights(renames());
    const std::shared_ptr<const text::Tokenizer> tokenizer = pretrained::tokenizer_of(files);
    const text::Controls& controls = tokenizer->controls();
    for (const auto& [name, id] :
         {std::pair("decoder_start_token_id", controls.start), {"eos_token_id", controls.end}}) {
      if (setting(files.config(), name, id) != id) throw Error("its {} is not {}, as T5's is", name, id);
    }
    for (const char* table : {"emb.weight", "out.weight"}) {  // they are padded with rows that no token has
      if (weights.contains(table)) weights[table] = slice(weights[table], 0, 0, tokenizer->size());
    }
    const bool is_tied =
        !weights.contains("out.weight") ||
        (weights.contains("emb.weight") && allclose(weights["out.weight"], weights["emb.weight"], 0, 0));
    if (is_tied) weights.erase("out.weight");
    Parts parts{config_of(files.config(), is_tied), tokenizer, tokenizer};
    parts.split_sentences.reset();  // its prefix tells
    parts.longest_sentence = longest_sentence;
    Translator translator(parts, ParameterStoreOptions{.initialize = false});
    reel::load(translator.params_, weights, {.allow_extra = {"unused"}});
    return translator;
  });
}

}  // namespace reel::seq2seq
