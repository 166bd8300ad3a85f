#pragma once

#include <reel/models/bert/model.h>
#include <reel/models/text/tokenizer.h>

namespace reel::bert {

/// A sentence, or a pair of them.
struct Input {
  std::string first;
  std::optional<std::string> second{};
};

struct BatchOptions {
  /// Past `max_length`, the longer sentence of a row loses its last tokens, or its first if the tokenizer says so.
  bool truncate = false;
};

/// Each row is start, first, end and, for a pair, second, end, or as a pretrained tokenizer has it. One of more than
/// `max_length` tokens is an error, unless it may be truncated.
Batch make_batch(const text::Tokenizer& tokenizer, const std::vector<Input>& inputs, int64_t max_length = 512,
                 const BatchOptions& options = {});

struct Masked {
  Batch batch;
  Tensor targets;  ///< [batch, time]: the ids that were chosen, and -100 elsewhere
};

/// Chooses each token but the start, end and padding with probability `rate`. Of those, 80% become the mask, 10% become
/// a random id, and 10% stay.
Masked mask_words(const Batch& batch, const text::Tokenizer& tokenizer, Generator& generator, double rate = 0.15);

}  // namespace reel::bert
