#pragma once

#include <reel/models/text/internal/pipeline/steps.h>

#include <functional>

// transformers 5 takes little more than the vocabulary from tokenizer.json. The rest of the pipeline comes from the
// tokenizer's class and from tokenizer_config.json. Only the general class takes tokenizer.json as it stands.
namespace reel::text::pipeline {

/// A pipeline in the terms of tokenizer.json, without its tokens.
struct Stages {
  Json normalizer{};
  Json pre_tokenizer{};
  Json model{};
  Json post_processor{};
  Json decoder{};
};

/// What a class builds its pipeline from.
struct Ingredients {
  const Json& config;                                 ///< tokenizer_config.json
  const Stages& file;                                 ///< what tokenizer.json or a SentencePiece model has
  const std::map<std::string, std::string>& special;  ///< such as {"eos_token", "</s>"}
  std::function<int64_t(const std::string&)> id_of;   ///< of a token
};

struct TokenizerClass {
  std::string_view name;
  std::string_view aliases;         ///< each of these lists has spaces between its items
  std::string_view model_types;     ///< those of config.json that have this class unless another is named
  std::string_view model;           ///< the type of its model, or nothing for any
  std::string_view older_files;     ///< those that stand in for tokenizer.json
  std::string_view special_tokens;  ///< its defaults, such as "eos=</s> pad=<pad>"
  Stages (*stages)(const Ingredients&);
};

inline constexpr std::string_view general_class = "TokenizersBackend";
inline constexpr std::string_view marian_class = "MarianTokenizer";

/// Throws if Reel lacks it.
const TokenizerClass& class_named(std::string_view name);

/// The class that `AutoTokenizer` takes, from config.json, tokenizer_config.json and the bytes of tokenizer.json.
const TokenizerClass& class_for(const Json& model_config, const Json& config, std::string_view tokenizer_json);

Json precompiled_step(std::string_view table);

}  // namespace reel::text::pipeline
