#pragma once

#include <reel/core/error.h>
#include <reel/models/text/tokenizer.h>

namespace reel::text {

/// The line of JSON with which one of Reel's own kinds starts its `serialize`.
std::string first_line(const TokenRules& rules);

/// `lines` are normalized.
std::unique_ptr<Tokenizer> train_subwords(const TokenRules& rules, const std::vector<std::string>& lines,
                                          int64_t vocab);
std::unique_ptr<Tokenizer> load_subwords(const TokenRules& rules, std::string_view bytes);

/// The same subwords, under other rules.
std::unique_ptr<Tokenizer> with_rules(const Tokenizer& subwords, const TokenRules& rules);

/// Throws unless what a call of SentencePiece's returned is good.
void check_sentencepiece(const auto& status) {
  if (!status.ok()) throw Error("SentencePiece: {}", status.ToString());
}

/// Returns `id`, or throws if the tokenizer has none such.
int64_t checked_id(const Tokenizer& tokenizer, int64_t id);

}  // namespace reel::text
