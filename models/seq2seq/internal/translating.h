#pragma once

#include <reel/models/seq2seq/internal/framing.h>

// From lines of text to their translations, for one model or an ensemble.
namespace reel::seq2seq {

/// As `Translator::n_best`.
std::vector<std::vector<Translation>> translate_lines(const Framing& framing, const Model& model,
                                                      const std::vector<std::string>& lines,
                                                      const TranslateOptions& options);

std::vector<Translation> best_of_each(std::vector<std::vector<Translation>> lists);

/// As `Translator::score`.
std::vector<Translation> score_pairs(const Framing& framing, const Model& model, const std::vector<text::Pair>& pairs,
                                     const TranslateOptions& options);

}  // namespace reel::seq2seq
