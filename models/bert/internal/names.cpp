#include <reel/core/error.h>
#include <reel/models/bert/internal/names.h>

#include <map>

namespace reel::bert {
namespace {

/// From one of our modules to theirs.
using Modules = std::map<std::string, std::string>;

Modules modules_of_a_layer(const Variant& variant) {
  if (variant.is_albert()) {
    return {{"self_attn", "attention"},       {"self_attn.out_proj", "attention.dense"},
            {"norm1", "attention.LayerNorm"}, {"linear1", "ffn"},
            {"linear2", "ffn_output"},        {"norm2", "full_layer_layer_norm"}};
  }
  return {{"self_attn", "attention.self"},
          {"self_attn.out_proj", "attention.output.dense"},
          {"norm1", "attention.output.LayerNorm"},
          {"linear1", "intermediate.dense"},
          {"linear2", "output.dense"},
          {"norm2", "output.LayerNorm"}};
}

Modules other_modules(const Variant& variant, bool has_classifier) {
  Modules modules{{"words", "embeddings.word_embeddings"},
                  {"positions", "embeddings.position_embeddings"},
                  {"segments", "embeddings.token_type_embeddings"},
                  {"norm", "embeddings.LayerNorm"},
                  {"widen", "encoder.embedding_hidden_mapping_in"},
                  {"pooler", "pooler.dense"},
                  {"classifier", "classifier"},
                  {"tagger", "classifier"},
                  {"order", "cls.seq_relationship"},
                  {"predictions.dense", "cls.predictions.transform.dense"},
                  {"predictions.norm", "cls.predictions.transform.LayerNorm"},
                  {"predictions.decoder", "cls.predictions.decoder"}};
  if (variant.is_albert()) {
    modules["pooler"] = "pooler";
    modules["order"] = "sop_classifier.classifier";
    modules["predictions.dense"] = "predictions.dense";
    modules["predictions.norm"] = "predictions.LayerNorm";
    modules["predictions.decoder"] = "predictions.decoder";
  }
  if (variant.is_roberta()) {
    if (has_classifier) modules["pooler"] = "classifier.dense";
    modules["classifier"] = "classifier.out_proj";
    modules["predictions.dense"] = "lm_head.dense";
    modules["predictions.norm"] = "lm_head.layer_norm";
    modules["predictions.decoder"] = "lm_head.decoder";
  }
  return modules;
}

}  // namespace

Variant variant_of(const std::string& model_type) {
  if (model_type == "bert") return {model_type, "bert", "Bert"};
  if (model_type == "albert") return {model_type, "albert", "Albert"};
  if (model_type == "roberta") return {model_type, "roberta", "Roberta"};
  if (model_type == "xlm-roberta") return {model_type, "roberta", "XLMRoberta"};
  throw Error(
      "its architecture is '{}', and a bert::Pretrained is bert, albert, roberta or xlm-roberta. A model that "
      "generates "
      "text, such as T5, opens as a Translator",
      model_type);
}

std::vector<std::string> their_names(const std::string& name, const Variant& variant, bool has_classifier) {
  const std::string layers = "encoder.layers.";
  const size_t last_dot = name.rfind('.');
  const std::string module = name.substr(0, last_dot);
  const std::string kind = name.substr(last_dot + 1);  // weight, bias, in_proj_weight or in_proj_bias
  if (!module.starts_with(layers)) {
    const Modules modules = other_modules(variant, has_classifier);
    if (!modules.contains(module)) return {};
    return {fmt::format("{}.{}", modules.at(module), kind)};
  }

  const size_t after_number = module.find('.', layers.size());
  const std::string number = module.substr(layers.size(), after_number - layers.size());
  const std::string layer = variant.is_albert() ? "encoder.albert_layer_groups.0.albert_layers." : "encoder.layer.";
  const Modules modules = modules_of_a_layer(variant);
  if (!modules.contains(module.substr(after_number + 1))) return {};
  const std::string theirs = fmt::format("{}{}.{}", layer, number, modules.at(module.substr(after_number + 1)));
  if (!kind.starts_with("in_proj_")) return {fmt::format("{}.{}", theirs, kind)};
  const std::string plain_kind = kind.substr(kind.rfind('_') + 1);
  return {theirs + ".query." + plain_kind, theirs + ".key." + plain_kind, theirs + ".value." + plain_kind};
}

bool is_of_body(const std::string& their_name) {
  return their_name.starts_with("embeddings.") || their_name.starts_with("encoder.") ||
         their_name.starts_with("pooler.");
}

}  // namespace reel::bert
