// A translator from a Hugging Face folder, and back.
#include <reel/models/pretrained/folder.h>
#include <reel/models/seq2seq/internal/t5_of_version_1.h>

namespace reel::seq2seq {
namespace {

/// In tokens. Such models learn to translate from news and debates, where hardly a sentence has over 100 words.
constexpr int64_t longest_pretrained_sentence = 160;

/// A model with no decoder, such as BERT, would only be told that its family is unknown.
Family family_of_folder(const Settings& config, const Families& families) try {
  return find_family(config.get<std::string>("model_type"), families);
} catch (const Error& error) {
  throw Error("{}. A model with no decoder, such as BERT, opens as a bert::Pretrained", error.what());
}

/// Well above what the files hold, so that a small mismatch gets the list of the tensors that differ.
int64_t most_elements(const TensorFiles& weights) {
  constexpr int64_t margin = 4;
  int64_t elements = 0;
  for (const std::string& name : weights.names()) elements += weights.shape(name).numel();
  return margin * elements;
}

Translator::Parts parts_of(const pretrained::Folder& files, const Family& family) {
  Translator::Parts parts{{family, files.config()}, files.tokenizer(), {}};
  parts.target = text::has_target_tokenizer(files.path()) ? files.tokenizer(text::Side::target) : parts.source;
  parts.split_sentences = family.splits_sentences;
  parts.longest_sentence = longest_pretrained_sentence;
  parts.generation = files.generation_settings();
  return parts;
}

}  // namespace

Translator Translator::load_pretrained(const std::string& folder, const LoadOptions& options, const Parts* given) {
  return pretrained::with_folder(folder, [&](const pretrained::Folder& files) {
    const Family family = family_of_folder(files.config(), options.families);
    Parts parts = given ? *given : parts_of(files, family);
    TensorFiles weights = files.weights();
    if (family.prepare) family.prepare(parts.config.settings, weights);
    try {
      Translator translator(
          parts, ParameterStoreOptions{
                     .initialize = false, .max_elements = most_elements(weights), .encoding = options.encoding});
      pretrained::load_weights(translator.params_, weights);
      return translator;
    } catch (const TooManyParameters&) {
      throw Error("its weights are too few for the sizes in config.json; one of the two is damaged");
    }
  });
}

void Translator::export_to_transformers(const std::string& folder, bool overwrite) const {
  if (lora_ || encoding_) return merged().export_to_transformers(folder, overwrite);
  pretrained::Contents contents{parts_.config.settings, {}, *parts_.source};
  for (const Parameter& parameter : params_.state()) contents.weights[parameter.name] = detach(parameter.value);
  if (parts_.config.is_pretrained()) {
    Settings generation = parts_.generation;
    generation.erase("_from_model_config");  // under which transformers would look to config.json again
    contents.other_files["generation_config.json"] = generation.dump();
  } else if (!convert_t5_of_version_1(*this, contents)) {
    throw Error("transformers has no class for the {} model, which did not come from a Hugging Face folder",
                parts_.config.family.name);
  }
  pretrained::write_folder(folder, contents, overwrite);
}

}  // namespace reel::seq2seq
