#pragma once

#include <reel/models/pretrained/folder.h>
#include <reel/models/seq2seq/translator.h>

namespace reel::seq2seq {

/// A folder of format version 1 holds a fine-tuned T5 as a `Transformer`, and still opens as one. If the translator is
/// such a model, this gives its contents T5's own settings and names, and returns true.
bool convert_t5_of_version_1(const Translator& translator, pretrained::Contents& contents);

}  // namespace reel::seq2seq
