#pragma once

#include <string>

namespace reel::text {

/// The words around a full stop that a space follows, without quotes or other marks.
struct WordsAtStop {
  std::string before_last;  ///< empty at the start of a sentence
  std::string last;         ///< up to the stop, so "U.S" of "U.S."
  std::string next;
};

/// Whether a word with a capital is one such as "The", which seldom has it within a sentence.
bool is_opener(const std::string& word);

/// Whether the stop belongs to the last word, as that of an abbreviation, an initial or an ordinal does, and the
/// sentence goes on. The lists are of English, German, French, Spanish, Italian, Dutch and Russian.
bool stop_belongs_to_word(const WordsAtStop& words);

}  // namespace reel::text
