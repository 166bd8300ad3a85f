#pragma once

#include <reel/models/seq2seq/translator.h>

// From the translations of a line's sentences to those of the line. `lists` has each sentence's.
namespace reel::seq2seq {

/// The `count` combinations with the greatest sums of scores, best first. Each list is best first too.
std::vector<Translation> join_best(const std::vector<std::vector<Translation>>& lists, size_t count);

/// The first of each list, then the second of each, and so on. A shorter list repeats its last.
std::vector<Translation> join_in_turn(const std::vector<std::vector<Translation>>& lists, size_t count);

}  // namespace reel::seq2seq
