#pragma once

#include <reel/models/seq2seq/translator.h>

#include <algorithm>

namespace reel::seq2seq {

using Ids = std::vector<int64_t>;

inline std::string with_prefix(const std::string& prefix, const std::string& source) {
  return prefix.empty() || source.empty() ? source : prefix + (prefix.ends_with(' ') ? "" : " ") + source;
}

/// A source's tokens as the encoder reads them.
inline Ids for_encoder(Ids ids, const Translator::Parts& parts) {
  if (parts.reverse_source) std::ranges::reverse(ids);
  ids.push_back(parts.source->controls().end);
  return ids;
}

}  // namespace reel::seq2seq
