#include <reel/models/bert/pretrained.h>
#include <reel/models/pretrained/folder.h>
#include <reel/models/text/unicode.h>
#include <reel/reel.h>

#include <algorithm>

namespace reel::bert {
namespace {

using pretrained::Settings;

/// Of text in one batch: enough to keep the products busy, and few enough for the cache.
constexpr int64_t batch_bytes = 2048;

Config without_heads(Config config) {
  config.masked_words = false;
  config.sentence_order = false;
  config.classes = 0;
  config.token_classes = 0;
  return config;
}

Pooling pooling_of(const Settings& settings) {
  const std::string stem = "pooling_mode_";
  std::string modes = settings.get("pooling_mode", "");
  for (const std::string& name : settings.names()) {
    if (name.starts_with(stem) && settings.get(name, false)) modes += name.substr(stem.size());
  }
  if (modes == "mean" || modes == "mean_tokens") return Pooling::mean;
  if (modes == "cls" || modes == "cls_token") return Pooling::first;
  throw Error("its pooling is '{}', and Reel has the mean and the first token", modes);
}

}  // namespace

Embedder::Embedder(const std::string& folder, const EmbedderOptions& options)
    : Embedder(Pretrained(folder), folder, options.encoding) {
  if (options.max_length != 0) max_length_ = options.max_length;
  truncates_ = options.truncate;
}

Embedder::Embedder(const Pretrained& pretrained, const std::string& folder, std::optional<Precision> encoding)
    : max_length_(pretrained.config.max_length()),
      tokenizer_(pretrained.tokenizer),
      params_({.initialize = false, .encoding = encoding}),
      model_(params_.root(), without_heads(pretrained.config)),
      size_(pretrained.config.hidden) {
  pretrained::with_folder(folder, [&](const pretrained::Folder& files) {
    // The states of a classifier make poor vectors, unless sentence-transformers trained them further.
    const Config& c = pretrained.config;
    const bool pools = files.has("modules.json") && files.read("modules.json").find("Pooling") != std::string::npos;
    if (!pools && c.classes + c.token_classes > 0) {
      throw Error("it classifies {}, and makes no sentence vectors; load it as a bert::Pretrained, and call {}",
                  c.classes > 0 ? "texts" : "tokens", c.classes > 0 ? "class_logits" : "token_logits");
    }
    pretrained.load(params_);
    follow_settings(files);
  });
}

void Embedder::follow_settings(const pretrained::Folder& files) {
  const Settings of_text = files.settings("sentence_bert_config.json");
  const auto most = static_cast<double>(max_length_);
  const double stated =
      of_text.get("max_seq_length", files.settings("tokenizer_config.json").get("model_max_length", most));
  max_length_ = static_cast<int64_t>(std::clamp(stated, 0.0, std::max(most, 0.0)));
  lowercase_ = of_text.get("do_lower_case", false);

  const Settings of_vectors = files.settings("config_sentence_transformers.json");
  size_ = std::min(of_vectors.size("truncate_dim", size_), size_);
  const std::string prompt = of_vectors.get("default_prompt_name", "");
  if (!prompt.empty()) prompt_ = of_vectors.get<Settings>("prompts").get<std::string>(prompt);

  for (const Settings& module : files.settings("modules.json").get("items", std::vector<Settings>())) {
    const auto type = module.get<std::string>("type");
    if (type.ends_with(".Pooling")) {
      const std::string name = module.get<std::string>("path") + "/config.json";
      if (!files.has(name)) throw Error("it has no {}, which modules.json names", name);
      const Settings of_pooling = files.settings(name);
      pooling_ = pooling_of(of_pooling);
      if (!prompt_.empty() && !of_pooling.get("include_prompt", true)) {
        throw Error("its pooling leaves out the prompt, which Reel's does not");
      }
    } else if (type.ends_with(".Normalize")) {
      normalizes_ = true;
    } else if (!type.ends_with(".Transformer")) {
      throw Error("it has a {}, which Reel lacks", type);
    }
  }
}

Tensor Embedder::operator()(const std::vector<std::string>& sentences) const {
  const NoGrad no_grad;
  const Evaluation evaluation;
  std::vector<int64_t> sizes(sentences.size());
  std::ranges::transform(sentences, sizes.begin(),
                         [](const std::string& sentence) { return std::ssize(sentence) + 8; });
  const Tensor vectors = empty({std::ssize(sentences), size_});
  for (const std::vector<int64_t>& group : optim::batches_by_length(sizes, {.tokens = batch_bytes})) {
    std::vector<Input> inputs;
    for (int64_t i : group) {
      const std::string prompted = prompt_ + sentences[i];
      inputs.push_back({lowercase_ ? text::lowercase(prompted) : prompted});
    }
    const Batch batch = make_batch(*tokenizer_, inputs, max_length_, {.truncate = truncates_});
    const Tensor pooled = sentence_vectors(model_(batch), batch.lengths, pooling_);
    const Tensor kept = slice(normalizes_ ? normalize(pooled) : pooled, 1, 0, size_);
    for (int64_t row = 0; row < kept.size(0); ++row) select(vectors, 0, group[row]).assign(select(kept, 0, row));
  }
  return vectors;
}

}  // namespace reel::bert
