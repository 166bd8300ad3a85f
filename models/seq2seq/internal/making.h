#pragma once

#include <reel/models/seq2seq/family.h>

namespace reel::seq2seq {

struct Made {
  std::unique_ptr<Model> model;
  Settings settings;  ///< as its folder is to store them
};

/// Throws at a setting that the model does not read, unless the settings are a Hugging Face folder's.
Made make_model(const Scope& scope, const Config& config, int64_t source_vocab, int64_t target_vocab);

/// A model with no values, to ask about. It throws for one that is too large to train on this machine, before that is
/// allocated, unless it `is_frozen` under adapters, and so has been loaded already.
Made make_outline(const Config& config, int64_t source_vocab, int64_t target_vocab, bool is_frozen = false);

/// The setting by which a model asks for one vocabulary on both sides.
inline constexpr auto shared_table_setting = "shared_table";

inline bool is_language_model(const Model& model) { return dynamic_cast<const LanguageModel*>(&model) != nullptr; }

bool have_same_tokens(const text::Tokenizer& a, const text::Tokenizer& b);

/// For a setting of config.json that this Reel does not read.
[[noreturn]] void refuse_unknown_setting(const std::string& name);

}  // namespace reel::seq2seq
