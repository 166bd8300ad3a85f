#pragma once

#include <reel/models/seq2seq/internal/examples.h>
#include <reel/models/seq2seq/training.h>

namespace reel::seq2seq {

/// The parts of a new model, with tokenizers that are trained on the pairs.
Translator::Parts new_parts(const Subset& pairs, const TrainOptions& options);

}  // namespace reel::seq2seq
