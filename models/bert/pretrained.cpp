#include <reel/models/bert/internal/names.h>
#include <reel/models/bert/pretrained.h>
#include <reel/models/pretrained/folder.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/ops/slice.h>

#include <algorithm>

namespace reel::bert {
namespace {

using pretrained::Settings;

Variant variant_in(const Settings& settings) { return variant_of(settings.get("model_type", "")); }

/// A configuration may leave out what is its class's default.
Config config_of(const Settings& s, const Variant& variant) {
  s.require<std::string>("position_embedding_type", "absolute");
  s.require("is_decoder", false);
  s.require("num_hidden_groups", 1);
  s.require("inner_group_num", 1);
  const bool is_albert = variant.is_albert();
  const int64_t usual_vocab = variant.model_type == "roberta" ? 50'265 : 30'522;
  const double dropout = s.get("hidden_dropout_prob", is_albert ? 0 : 0.1);
  Config config{
      .vocab = s.size("vocab_size", is_albert ? 30'000 : usual_vocab),
      .hidden = s.size("hidden_size", is_albert ? 4096 : 768),
      .layers = s.size("num_hidden_layers", 12),
      .heads = s.size("num_attention_heads", is_albert ? 64 : 12),
      .feed_forward = s.size("intermediate_size", is_albert ? 16'384 : 3072),
      .embedding = is_albert ? s.size("embedding_size", 128) : 0,
      .shared = is_albert,
      .max_positions = s.size("max_position_embeddings", 512),
      .segments = s.size("type_vocab_size", 2),
      .activation = pretrained::activation_of(s, "hidden_act", is_albert ? "gelu_new" : "gelu"),
      .eps = s.get("layer_norm_eps", 1e-12),
      .dropout = dropout,
      .attention_dropout = s.get("attention_probs_dropout_prob", is_albert ? 0 : 0.1),
      .classifier_dropout = is_albert ? s.get("classifier_dropout_prob", 0.1) : s.get("classifier_dropout", dropout),
      .tied_words = s.get("tie_word_embeddings", true)};
  if (variant.is_roberta()) config.positions_after = s.get("pad_token_id", 1);
  return config;
}

std::string name_in(const Variant& variant, const std::string& ours) { return their_names(ours, variant, true).at(0); }

/// The head for masked words has its bias under a second name too.
std::string other_bias_name(const Variant& variant) {
  return text::replaced(name_in(variant, "predictions.decoder.bias"), ".decoder.", ".");
}

/// Under today's names, and without the body's prefix.
TensorFiles weights_of(const pretrained::Folder& folder, const Variant& variant, bool is_tied) {
  TensorFiles weights = folder.weights();
  for (const std::string& given : weights.names()) {
    std::string name = given.starts_with(variant.body + '.') ? given.substr(variant.body.size() + 1) : given;
    name =
        text::replaced(text::replaced(name, "LayerNorm.gamma", "LayerNorm.weight"), "LayerNorm.beta", "LayerNorm.bias");
    weights.rename(given, name);
    if (name.ends_with("_ids")) weights.erase(name);  // these only count
  }
  // ALBERT's files have the trained bias under the other name, and zeros under this one.
  const std::string bias = name_in(variant, "predictions.decoder.bias");
  if (is_tied || !weights.contains(bias)) weights.rename(other_bias_name(variant), bias);
  return weights;
}

/// The files that say how sentence vectors are made of the states.
std::map<std::string, std::string> vector_files_of(const pretrained::Folder& folder) {
  std::map<std::string, std::string> files;
  for (const char* name :
       {"modules.json", "1_Pooling/config.json", "sentence_bert_config.json", "config_sentence_transformers.json"}) {
    if (folder.has(name)) files[name] = folder.read(name);
  }
  return files;
}

/// Several tasks name their head "classifier", so only the configuration tells which it is.
bool is_for(const Settings& settings, const std::string& task) {
  return settings.text("architectures").find(task) != std::string::npos;
}

/// The end of the name of transformers' class for a model with these heads.
std::string task_of(const Config& c, const Variant& variant) {
  const int tasks = int{c.masked_words || c.sentence_order} + int{c.classes > 0} + int{c.token_classes > 0};
  if (tasks > 1 || (c.sentence_order && (!c.masked_words || variant.is_roberta()))) {
    throw Error("transformers has no class for a {} with these heads; turn the others off in `config`",
                variant.model_type);
  }
  if (c.classes > 0) return "ForSequenceClassification";
  if (c.token_classes > 0) return "ForTokenClassification";
  if (c.masked_words) return c.sentence_order ? "ForPreTraining" : "ForMaskedLM";
  return "Model";
}

void set_labels(Settings& settings, const std::vector<std::string>& labels, int64_t count) {
  Settings names;
  Settings numbers;
  for (int64_t i = 0; i < count; ++i) {
    const std::string label = std::ssize(labels) == count ? labels[i] : fmt::format("LABEL_{}", i);
    names.set(std::to_string(i), label);
    numbers.set(label, i);
  }
  settings.set("id2label", names);
  settings.set("label2id", numbers);
  for (const char* stale : {"_num_labels", "num_labels"}) settings.erase(stale);
}

}  // namespace

Pretrained::Pretrained(const std::string& folder) {
  pretrained::with_folder(folder, [&](const pretrained::Folder& files) {
    settings_ = files.config();
    const Variant variant = variant_in(settings_);
    config = config_of(settings_, variant);
    weights_ = weights_of(files, variant, config.tied_words);
    tokenizer = files.tokenizer();
    vector_files_ = vector_files_of(files);

    const auto size_of = [&](const std::string& ours) {
      const std::string name = name_in(variant, ours);
      return weights_.contains(name) ? weights_.shape(name).numel() : 0;
    };
    config.masked_words = size_of("predictions.dense.bias") > 0;
    config.sentence_order = size_of("order.bias") > 0;
    if (is_for(settings_, "ForSequenceClassification")) config.classes = size_of("classifier.bias");
    if (is_for(settings_, "ForTokenClassification")) config.token_classes = size_of("tagger.bias");
    const Settings names = settings_.get("id2label", Settings());
    for (int64_t i = 0; i < config.classes + config.token_classes; ++i) {
      labels.push_back(names.get(std::to_string(i), std::to_string(i)));
    }
  });
}

void Pretrained::load(ParameterStore& params, const std::string& prefix) const {
  const Variant variant = variant_in(settings_);
  const std::string start = prefix.empty() ? "" : prefix + '.';
  const bool has_classifier = is_for(settings_, "ForSequenceClassification");
  TensorFiles weights = weights_;
  LoadOptions options;
  std::vector<std::string> wanted;

  // Give each weight our name. Those of a head may be missing.
  for (const Parameter& parameter : params.state()) {
    const std::string& name = parameter.name;
    const std::string own = name.starts_with(start) ? name.substr(start.size()) : "";
    const std::vector<std::string> theirs = their_names(own, variant, has_classifier);
    const bool is_there = !theirs.empty() && std::ranges::all_of(theirs, [&](auto& x) { return weights.contains(x); });
    const bool is_of_head = theirs.empty() || !is_of_body(theirs[0]) || own.starts_with("pooler.");
    const bool is_of_other_task = (own.starts_with("classifier.") && !has_classifier) ||
                                  (own.starts_with("tagger.") && !is_for(settings_, "ForTokenClassification"));
    if (is_of_head && (!is_there || is_of_other_task || weights.shape(theirs[0]) != parameter.value.shape())) {
      options.allow_missing.push_back(name);
    } else if (is_there && theirs.size() == 1) {
      weights.rename(theirs[0], name);
    } else if (is_there) {
      weights.set(name, cat({weights.read(theirs[0]), weights.read(theirs[1]), weights.read(theirs[2])}));
      for (const std::string& part : theirs) weights.erase(part);
    }
    if (is_there && std::ranges::count(options.allow_missing, name) == 0) wanted.push_back(name);
  }

  // Pass over the heads that the model lacks. What is left of the body is an error.
  for (const std::string& name : weights.names()) {
    const bool is_spare = !is_of_body(name) || name.starts_with("pooler.");
    if (is_spare && std::ranges::count(wanted, name) == 0) weights.erase(name);
  }
  reel::load(params, weights, options);
}

void Pretrained::export_to_transformers(const ParameterStore& params, const std::string& folder,
                                        const std::string& prefix, bool overwrite) const {
  const Variant variant = variant_in(settings_);
  const std::string task = task_of(config, variant);
  pretrained::Contents contents{settings_, {}, *tokenizer};
  if (task == "Model") contents.other_files = vector_files_;
  contents.config.set("architectures", std::vector{variant.class_stem + task});
  const int64_t classes = config.classes + config.token_classes;
  if (classes > 0) set_labels(contents.config, labels, classes);

  // A model with `config`'s heads tells which weights to take.
  const ParameterStore outline({.initialize = false});
  const Model model(outline.root(), config);
  const std::string body = task == "Model" ? "" : variant.body + '.';
  for (const Parameter& parameter : outline.parameters()) {
    const std::vector<std::string> names = their_names(parameter.name, variant, config.classes > 0);
    const Tensor value = detach(params[prefix.empty() ? parameter.name : prefix + '.' + parameter.name]);
    const std::vector<Tensor> parts = chunk(value, std::ssize(names));
    for (size_t i = 0; i < names.size(); ++i) {
      contents.weights[is_of_body(names[i]) ? body + names[i] : names[i]] = parts[i];
    }
  }
  if (config.masked_words) {
    const std::string bias = name_in(variant, "predictions.decoder.bias");
    contents.weights[other_bias_name(variant)] = contents.weights[bias];
    if (config.tied_words) contents.weights.erase(bias);
  }
  for (const std::string& name : weights_.names()) {
    if (task == "Model" && name.starts_with("pooler.")) contents.weights[name] = weights_.read(name);  // it expects one
  }
  pretrained::write_folder(folder, contents, overwrite);
}

}  // namespace reel::bert
