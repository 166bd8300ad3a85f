#pragma once

#include <reel/models/bert/model.h>
#include <reel/models/text/tokenizer.h>

namespace reel::bert {

/// A sentence, or a pair of them.
struct Input {
  std::string first;
  std::optional<std::string> second{};
};

/// Each row is start, first, end and, for a pair, second, end. Past `max_length` in all, the longer sentence loses its
/// last tokens.
Batch make_batch(const text::Tokenizer& tokenizer, const std::vector<Input>& inputs, int64_t max_length = 512);

struct Masked {
  Batch batch;
  Tensor targets;  ///< [batch, time]: the ids that were chosen, and -100 elsewhere
};

/// Chooses each token but the start, end and padding with probability `rate`. Of those, 80% become the mask, 10% become
/// a random id, and 10% stay.
Masked mask_words(const Batch& batch, const text::Tokenizer& tokenizer, Generator& generator, double rate = 0.15);

}  // namespace reel::bert
