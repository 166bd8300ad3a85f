#include <reel/models/bert/pretrained.h>
#include <reel/models/pretrained/internal/folder.h>

#include <algorithm>

namespace reel::bert {
namespace {

using pretrained::Folder;
using pretrained::Json;

// clang-format off
pretrained::Renames renames() {
  return {
      {"^bert.", "^"}, {"^albert.", "^"}, {".gamma$", ".weight$"}, {".beta$", ".bias$"},
      {"^embeddings.word_embeddings.", "^words."}, {"^embeddings.position_embeddings.", "^positions."},
      {"^embeddings.token_type_embeddings.", "^segments."}, {"^embeddings.LayerNorm.", "^norm."},
      {"^encoder.embedding_hidden_mapping_in.", "^widen."},
      {"^encoder.layer.", "^encoder.layers."}, {"^encoder.albert_layer_groups.0.albert_layers.", "^encoder.layers."},
      {".attention.self.", ".attention."}, {".attention.output.", ".attention."},
      {".attention.query.", ".self_attn.q."}, {".attention.key.", ".self_attn.k."}, {".attention.value.", ".self_attn.v."},
      {".attention.dense.", ".self_attn.out_proj."}, {".attention.LayerNorm.", ".norm1."},
      {".intermediate.dense.", ".linear1."}, {".output.dense.", ".linear2."}, {".output.LayerNorm.", ".norm2."},
      {".ffn.", ".linear1."}, {".ffn_output.", ".linear2."}, {".full_layer_layer_norm.", ".norm2."},
      {"^pooler.dense.", "^pooler."}, {"^cls.seq_relationship.", "^order."}, {"^sop_classifier.classifier.", "^order."},
      {"^cls.predictions.", "^predictions."}, {"^predictions.transform.", "^predictions."},
      {"^predictions.LayerNorm.", "^predictions.norm."}};
}
// clang-format on

/// A configuration may leave out what is its class's default.
Config config_of(const Folder& folder) {
  const Json& json = folder.config();
  const bool is_albert = folder.family() == "albert";
  const Json supported{
      {"position_embedding_type", "absolute"}, {"is_decoder", false}, {"num_hidden_groups", 1}, {"inner_group_num", 1}};
  for (const auto& [name, only] : supported.items()) {
    if (json.value(name, only) != only)
      throw Error("its {} is {}, and Reel has only {}", name, json[name].dump(), only.dump());
  }
  const auto size = [&](const char* name, int64_t of_bert, int64_t of_albert) {
    return json.value(name, is_albert ? of_albert : of_bert);
  };
  return {.vocab = size("vocab_size", 30522, 30000),
          .hidden = size("hidden_size", 768, 4096),
          .layers = size("num_hidden_layers", 12, 12),
          .heads = size("num_attention_heads", 12, 64),
          .feed_forward = size("intermediate_size", 3072, 16384),
          .embedding = is_albert ? size("embedding_size", 0, 128) : 0,
          .shared = is_albert,
          .max_positions = size("max_position_embeddings", 512, 512),
          .segments = size("type_vocab_size", 2, 2),
          .activation = pretrained::activation_named(json.value("hidden_act", is_albert ? "gelu_new" : "gelu")),
          .eps = json.value("layer_norm_eps", 1e-12),
          .dropout = json.value("hidden_dropout_prob", is_albert ? 0 : 0.1),
          .attention_dropout = json.value("attention_probs_dropout_prob", is_albert ? 0 : 0.1),
          .classifier_dropout =
              is_albert ? json.value("classifier_dropout_prob", 0.1)
                        : pretrained::setting(json, "classifier_dropout", json.value("hidden_dropout_prob", 0.1))};
}

NamedTensors weights_of(const Folder& folder) {
  NamedTensors weights = folder.weights(renames());
  // ALBERT's files have the trained bias under this name, and zeros under the other.
  if (const auto bias = weights.extract("predictions.bias")) weights["predictions.decoder.bias"] = bias.mapped();
  // Other tasks' heads have this name too, and read each token or each choice.
  const bool classifies =
      folder.config().value("architectures", Json()).dump().find("ForSequenceClassification") != std::string::npos;
  std::erase_if(weights, [&](const auto& entry) {
    const std::string& name = entry.first;
    return name.ends_with("_ids") || name.starts_with("qa_outputs.") ||
           (name.starts_with("classifier.") && !classifies);
  });
  return weights;
}

}  // namespace

Pretrained::Pretrained(const std::string& folder) {
  pretrained::with_folder(folder, [&](const Folder& files) {
    if (files.family() == "t5") throw Error("it is a T5, and neither BERT nor ALBERT; a Translator loads it");
    config = config_of(files);
    weights_ = weights_of(files);
    tokenizer = pretrained::tokenizer_of(files);
    config.masked_words = weights_.contains("predictions.dense.weight");
    config.sentence_order = weights_.contains("order.weight");
    config.classes = weights_.contains("classifier.bias") ? weights_["classifier.bias"].numel() : 0;
    const Json names = pretrained::setting(files.config(), "id2label", Json::object());
    for (int64_t i = 0; i < config.classes; ++i) labels.push_back(names.value(std::to_string(i), std::to_string(i)));
  });
}

void Pretrained::load(ParameterStore& params, const std::string& prefix) const {
  const std::string start = prefix.empty() ? "" : prefix + '.';
  NamedTensors tensors;
  for (const auto& [name, x] : weights_) tensors[start + name] = x;
  LoadOptions options;
  for (const std::string head : {"predictions", "order", "classifier", "pooler"}) {
    const auto is_of_head = [&](const auto& entry) { return entry.first.starts_with(head + '.'); };
    options.allow_extra.push_back(start + head);
    if (std::ranges::none_of(weights_, is_of_head)) options.allow_missing.push_back(start + head);
  }
  for (const auto& [name, value, aliases] : params.state()) {
    const bool is_resized =
        name.starts_with(start + "classifier.") && tensors.contains(name) && tensors[name].shape() != value.shape();
    if (is_resized) tensors.erase(name);
    if (is_resized || !name.starts_with(start)) options.allow_missing.push_back(name);
  }
  reel::load(params, tensors, options);
}

}  // namespace reel::bert
