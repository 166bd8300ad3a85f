#pragma once

#include <reel/models/seq2seq/internal/examples.h>
#include <reel/models/seq2seq/training.h>

// Whether a model would learn from the pairs what the user means it to.
namespace reel::seq2seq {

/// Throws if the dev set's header has the training set's columns the other way round.
void check_same_direction(const text::Corpus& pairs, const text::Corpus& dev);

/// Throws if more than a few pairs were past the limit, and tells of any others. `name` is "training" or "dev".
void check_dropped(const Examples& examples, const Subset& pairs, const char* name, const Framing& framing,
                   const TrainOptions& options);

/// Throws if a model to fine-tune has no tokens for much of the text. Where the user capped the vocabulary, and for the
/// dev set, it tells the share.
void check_coverage(const Examples& examples, const Subset& pairs, const char* name, const Translator::Parts& parts,
                    const TrainOptions& options);

}  // namespace reel::seq2seq
