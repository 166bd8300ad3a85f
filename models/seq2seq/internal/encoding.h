#pragma once

#include <reel/models/seq2seq/translator.h>
#include <reel/models/text/unicode.h>

#include <algorithm>

namespace reel::seq2seq {

using Ids = std::vector<int64_t>;

inline std::string with_prefix(const std::string& prefix, const std::string& source) {
  return prefix.empty() || source.empty() ? source : prefix + (prefix.ends_with(' ') ? "" : " ") + source;
}

inline std::string with_own_spaces(const std::string& source, const Translator::Parts& parts) {
  return parts.fold_spaces ? text::fold_spaces(source) : source;
}

/// A source's tokens as the encoder reads them.
inline Ids for_encoder(Ids ids, const Translator::Parts& parts) {
  if (parts.reverse_source) std::ranges::reverse(ids);
  ids.push_back(parts.source->controls().end);
  return ids;
}

inline bool have_same_tokens(const text::Tokenizer& a, const text::Tokenizer& b) {
  for (int64_t id = 0; id < a.size() && id < b.size(); ++id) {
    if (a.token(id) != b.token(id)) return false;
  }
  return a.size() == b.size();
}

}  // namespace reel::seq2seq
