#pragma once

#include <reel/models/text/internal/pipeline/token_model.h>
#include <reel/models/text/internal/pipeline/tokenizer_classes.h>
#include <reel/models/text/internal/pipeline/tokenizer_settings.h>

namespace reel::text::pipeline {

/// A pipeline as transformers would build it from some files.
struct Description {
  TokenizerSettings settings;
  TokenTable table{};
  std::map<std::string, AddedToken> added{};  ///< by content, with their ids
  Stages stages{};

  /// -1 if there is no such token.
  int64_t id_of(const std::string& token) const;
};

Description describe(const TokenizerFiles& files);

/// Fills in the table from vocab.txt, from vocab.json and merges.txt, or from a SentencePiece model. The last also
/// gives a normalizer and special tokens.
void read_older_vocabulary(const TokenizerFiles& files, Description& description);

/// T5's sentinels, from <extra_id_0> on.
Strings sentinels(const Json& config);

}  // namespace reel::text::pipeline
