#pragma once

#include <reel/models/seq2seq/translator.h>

namespace reel::seq2seq {

/// Token by token. `source` is in the order of the text, and `attention` is [target, what the encoder read].
Alignment align(std::vector<std::string> source, std::vector<std::string> target, const Tensor& attention,
                const Translator::Parts& parts);

/// Luong et al. 2015: the source word that a row of the alignment looked at most.
std::string attended_word(const Alignment& alignment, int64_t row, const Translator::Parts& parts);

/// Joins the tokens that are bytes of one character: their columns add up, and their rows are averaged.
Alignment with_whole_characters(const Alignment& alignment);

}  // namespace reel::seq2seq
