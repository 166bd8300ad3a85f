#pragma once

#include <reel/models/seq2seq/translator.h>

#include <algorithm>

namespace reel::seq2seq {

using Ids = std::vector<int64_t>;

/// A source's tokens as the encoder reads them.
inline Ids for_encoder(Ids ids, const Translator::Parts& parts) {
  if (parts.reverse_source) std::ranges::reverse(ids);
  ids.push_back(text::end_id);
  return ids;
}

/// No model of these sizes has fewer. It is a real number, which damaged sizes cannot overflow.
double least_weights(const Config& config);

/// Throws past `max_weights`, before anything is allocated.
void check_size(const Config& config);

}  // namespace reel::seq2seq
