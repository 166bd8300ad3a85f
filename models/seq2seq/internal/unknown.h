#pragma once

#include <reel/models/text/tokenizer.h>

// What becomes of text for which a model has no tokens.
namespace reel::seq2seq {

/// A word, or a run of characters, that has no token.
struct Unknown {
  std::string text;
  // The characters beside it.
  char32_t before = U' ';
  char32_t after = U' ';
};

struct Readable {
  std::string text;
  std::vector<Unknown> unknown{};  ///< what is left without a token
  bool is_foreign = false;         ///< nearly all of its letters are
};

/// Gives what the tokenizer lacks a form that it has: the other letter case, a plain space or a plain quote.
Readable make_readable(const std::string& text, const text::Tokenizer& tokenizer);

/// Replaces each `mark` in an output by the source's unknown text that has the same neighbours or, outside a word, by
/// the next that has not been used. A mark for which there is none stays.
std::string with_unknown_copied(std::string_view output, std::string_view mark, const std::vector<Unknown>& unknown);

/// A letter that a mark may stand for, and a form of it for which the tokenizer has a token.
struct StandIn {
  char32_t written, scored;
};

/// For the mark between two parts of an output. At the head of a word, they are the capitals that the tokenizer lacks:
/// T5 has "ä", but no "Ä". Within one, they are plain letters, such as "i" for "ï". Elsewhere there are none.
std::vector<StandIn> stand_ins_between(std::string_view start, std::string_view rest, const text::Tokenizer& tokenizer);

}  // namespace reel::seq2seq
