#pragma once

#include <reel/models/text/internal/pipeline/added_tokens.h>
#include <reel/models/text/internal/pipeline/tokenizer_files.h>

#include <optional>

namespace reel::text::pipeline {

/// tokenizer_config.json, special_tokens_map.json and added_tokens.json, merged as transformers merges them.
struct TokenizerSettings {
  /// `described` is tokenizer.json, or an empty object.
  TokenizerSettings(const TokenizerFiles& files, const Json& described);

  Json config;
  std::map<int64_t, AddedToken> listed;          ///< the added tokens, by the id that the files give
  std::map<std::string, AddedToken> named;       ///< the special tokens with a role, such as "eos_token"
  std::optional<std::vector<AddedToken>> extra;  ///< those with none, as tokenizer_config.json lists them
  std::vector<AddedToken> additional;            ///< as other files list them; these count only without `extra`
  std::string chat_template;
  bool truncates_start = false;

  /// The named ones and then the others, in the order in which any that are new get their ids.
  std::vector<AddedToken> special_tokens() const;

  /// By role.
  std::map<std::string, std::string> named_texts() const;

 private:
  void take_config();
  void take_named(const Json& object);
  void take_token_map(const Json& map);
  void take_added_tokens(const Json& ids);
  void take_defaults(std::string_view defaults);
};

}  // namespace reel::text::pipeline
