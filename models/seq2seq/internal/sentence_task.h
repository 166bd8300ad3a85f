#pragma once

#include <reel/models/seq2seq/internal/examples.h>

// Whether a model translates sentences, so that a longer line is best split. One that summarises, chats or pronounces
// must see its line whole.
namespace reel::seq2seq {

struct SentenceVerdict {
  bool splits;
  std::string reason;  ///< for the user to read
};

SentenceVerdict pairs_translate_sentences(const Subset& pairs);

/// For a folder that does not record it, as those of version 1 do not. It does if both vocabularies have stops, and are
/// of different languages. One vocabulary for both sides tells nothing, and nor do two of single Latin letters.
std::optional<bool> vocabularies_translate_sentences(const text::Tokenizer& source, const text::Tokenizer& target);

}  // namespace reel::seq2seq
