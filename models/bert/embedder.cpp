#include <reel/models/bert/pretrained.h>
#include <reel/models/pretrained/internal/folder.h>
#include <reel/models/text/unicode.h>
#include <reel/reel.h>

namespace reel::bert {
namespace {

using pretrained::Json;
using pretrained::setting;

/// Of text in one batch: enough to keep the products busy, and few enough for the cache.
constexpr int64_t batch_bytes = 4096;

Config without_heads(Config config) {
  config.masked_words = config.sentence_order = false, config.classes = 0;
  return config;
}

Pooling pooling_of(const Json& settings) {
  std::string modes = settings.value("pooling_mode", "");
  for (const auto& [name, value] : settings.items()) {
    if (name.starts_with("pooling_mode_") && value == true) modes += name.substr(name.find("mode_") + 5);
  }
  if (modes == "mean" || modes == "mean_tokens") return Pooling::mean;
  if (modes == "cls" || modes == "cls_token") return Pooling::first;
  throw Error("its pooling is '{}', and Reel has the mean and the first token", modes);
}

}  // namespace

Embedder::Embedder(const std::string& folder, const EmbedderOptions& options) : Embedder(Pretrained(folder), folder) {
  if (options.max_length != 0) max_length_ = options.max_length;
  truncates_ = options.truncate;
}

Embedder::Embedder(const Pretrained& pretrained, const std::string& folder)
    : max_length_(pretrained.config.max_positions),
      tokenizer_(pretrained.tokenizer),
      params_({.initialize = false}),
      model_(params_.root(), without_heads(pretrained.config)) {
  pretrained::with_folder(folder, [&](const pretrained::Folder& files) {
    pretrained.load(params_);
    const Json settings = files.json("sentence_bert_config.json");
    const double stated =
        setting(settings, "max_seq_length", setting(files.json("tokenizer_config.json"), "model_max_length", 1e9));
    max_length_ = static_cast<int64_t>(std::clamp(stated, 0.0, static_cast<double>(max_length_)));
    lowercase_ = settings.value("do_lower_case", false);
    const Json prompting = files.json("config_sentence_transformers.json");
    const std::string prompt = setting(prompting, "default_prompt_name", std::string());
    if (!prompt.empty()) prompt_ = prompting.at("prompts").at(prompt);
    for (const Json& module : files.json("modules.json")) {
      const std::string type = module.at("type");
      if (type.ends_with(".Pooling")) {
        const std::string name = module.at("path").get<std::string>() + "/config.json";
        if (!files.has(name)) throw Error("it has no {}, which modules.json names", name);
        pooling_ = pooling_of(files.json(name));
        if (!prompt_.empty() && !files.json(name).value("include_prompt", true))
          throw Error("its pooling leaves out the prompt, which Reel's does not");
      } else if (type.ends_with(".Normalize")) {
        normalizes_ = true;
      } else if (!type.ends_with(".Transformer")) {
        throw Error("it has a {}, which Reel lacks", type);
      }
    }
  });
}

Tensor Embedder::operator()(const std::vector<std::string>& sentences) const {
  const NoGrad no_grad;
  const Evaluation evaluation;
  std::vector<int64_t> sizes(sentences.size());
  std::ranges::transform(sentences, sizes.begin(),
                         [](const std::string& sentence) { return std::ssize(sentence) + 8; });
  const Tensor vectors = empty({std::ssize(sentences), model_.config().hidden});
  for (const std::vector<int64_t>& group : optim::batches_by_length(sizes, {.tokens = batch_bytes})) {
    std::vector<Input> inputs;
    for (int64_t i : group) {
      const std::string prompted = prompt_ + sentences[i];
      inputs.push_back({lowercase_ ? text::lowercase(prompted) : prompted});
    }
    const Batch batch = make_batch(*tokenizer_, inputs, max_length_, {.truncate = truncates_});
    const Tensor pooled = sentence_vectors(model_(batch), batch.lengths, pooling_);
    for (int64_t row = 0; const Tensor& vector : unbind(normalizes_ ? normalize(pooled) : pooled))
      select(vectors, 0, group[row++]).assign(vector);
  }
  return vectors;
}

}  // namespace reel::bert
