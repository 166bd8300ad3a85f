#include <reel/models/text/internal/abbreviations.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/models/text/sentences.h>

#include <algorithm>

namespace reel::text {
namespace {

using Characters = std::u32string_view;

constexpr Characters spaced_stops = U".!?…؟۔।॥።։။។";  // these end a sentence only before a space
constexpr Characters wide_stops = U"。！？｡";
constexpr Characters closing_marks = U"\"'’”“‘»«›‹)]）」』】》";
constexpr Characters clause_marks = U",;:–—،؛";
constexpr Characters wide_clause_marks = U"，、；：";

/// Each opening mark, and below it the one that closes it.
constexpr Characters opening_quotes = U"\"“„«»(（「『";
constexpr Characters closing_quotes = U"\"”“»«)）」』";

/// In characters. A longer quotation is cut like any text, or a model would leave out some of it.
constexpr size_t longest_whole_quotation = 30;

/// In characters: how far to look for the words around a stop.
constexpr size_t longest_word = 40;

bool is_one_of(char32_t c, Characters set) { return set.find(c) != Characters::npos; }

bool is_sentence_stop(char32_t c) { return is_one_of(c, spaced_stops) || is_one_of(c, wide_stops); }

bool is_line_break(char32_t c) { return is_one_of(c, U"\n\r\u2028\u2029"); }

bool is_letter_or_digit(char32_t c) { return is_letter(c) || (c >= U'0' && c <= U'9'); }

bool is_wide(char32_t c) {
  return is_han(c) || is_kana(c) || (c >= 0x3000 && c <= 0x303F) || (c >= 0xFF01 && c <= 0xFF65);
}

/// Without the quotes and other marks around it.
std::string bare(Characters word) {
  while (!word.empty() && !is_letter_or_digit(word.front())) word.remove_prefix(1);
  while (!word.empty() && !is_letter_or_digit(word.back())) word.remove_suffix(1);
  return to_utf8(word);
}

class SentenceSplitter {
 public:
  explicit SentenceSplitter(std::string_view text) : text_(code_points(text)) {}

  std::vector<std::string> split() && {
    bool has_letter = false;  // "1." at the head of a list is no sentence
    for (size_t at = 0; at < text_.size(); ++at) {
      has_letter = has_letter || is_letter(text_[at]);
      at = last_to_pass_over(at);
      const bool is_at_stop = is_sentence_stop(text_[at]);
      if (!has_letter || (!is_at_stop && !is_line_break(text_[at]))) continue;
      const size_t end = is_at_stop ? end_of_marks(at) : at + 1;
      if (!is_at_stop || ends_sentence(at, end)) {
        close_sentence(end);
        has_letter = false;
      }
      at = end - 1;
    }
    close_sentence(text_.size());
    return std::move(sentences_);
  }

 private:
  char32_t character(size_t at) const { return at < text_.size() ? text_[at] : U' '; }

  Characters between(size_t first, size_t end) const { return Characters(text_).substr(first, end - first); }

  void close_sentence(size_t end) {
    const std::string sentence = trim(to_utf8(between(start_, end)));
    if (!sentence.empty()) sentences_.push_back(sentence);
    start_ = end;
  }

  /// Where a short quotation opens within a sentence, its last character but the stops at its end. Otherwise `at`.
  size_t last_to_pass_over(size_t at) const {
    const size_t kind = opening_quotes.find(text_[at]);
    if (kind == Characters::npos || at < start_ + 2 || !(is_space(text_[at - 1]) || is_wide(text_[at]))) return at;
    const size_t length = between(at + 1, at + 1 + longest_whole_quotation).find(closing_quotes[kind]);
    if (length == Characters::npos || (text_[at] == U'"' && is_space(character(at + 1)))) return at;
    size_t last = at + length;
    while (last > at && (is_sentence_stop(text_[last]) || is_space(text_[last]))) --last;
    return last;
  }

  /// Past the stops and the closing quotes that follow one another. French has a space before its closing quote.
  size_t end_of_marks(size_t at) const {
    const bool is_wide_stop = is_one_of(text_[at], wide_stops);  // no space will tell an opening quote after it
    for (;; ++at) {
      const char32_t c = character(at);
      if (at < text_.size() && is_space(c) && character(at + 1) == U'»' && !is_letter(character(at + 2))) continue;
      if (is_wide_stop && is_one_of(c, U"“‘")) return at;
      if (!is_sentence_stop(c) && !is_one_of(c, closing_marks)) return at;
    }
  }

  size_t start_of_word(size_t end) const {
    size_t first = end;
    while (first > start_ && end - first < longest_word && !is_space(text_[first - 1])) --first;
    return first;
  }

  WordsAtStop words_at(size_t stop, size_t end) const {
    const size_t last = start_of_word(stop);
    const size_t gap = last > start_ ? last - 1 : last;
    while (end < text_.size() && is_space(text_[end])) ++end;
    size_t next_end = end;
    while (!is_space(character(next_end)) && next_end - end < longest_word) ++next_end;
    // An initial keeps its stop, so that "A." is not taken for the word "A".
    const bool is_initial = next_end == end + 2 && text_[end + 1] == U'.';
    return {bare(between(start_of_word(gap), gap)), bare(between(last, stop)),
            is_initial ? to_utf8(between(end, next_end)) : bare(between(end, next_end))};
  }

  /// Of the marks from `stop` to `end`.
  bool ends_sentence(size_t stop, size_t end) const {
    const bool is_quoted = !is_sentence_stop(text_[end - 1]);
    if (is_one_of(text_[stop], wide_stops)) {
      return !is_quoted || !is_one_of(character(end), U"とっ，、");  // "…」と言った"
    }
    const WordsAtStop words = words_at(stop, end);
    if (!is_space(character(end))) {  // a link, a number or a name in code, unless the space was only left out
      if (is_one_of(text_[stop], U"!?") && is_han(character(end))) return true;
      return is_small_letter(text_[stop - 1]) && is_capital(character(end)) && words.next.size() > 1 &&
             is_opener(words.next);
    }
    const bool is_full_stop = between(stop, end) == U".";
    if (is_full_stop && !words.last.empty() && stop_belongs_to_word(words)) return false;

    // People type sentences without capitals too, and to cut once too often loses less than not to cut.
    const bool goes_on_in_small_letters = !words.next.empty() && is_small_letter(code_points(words.next)[0]);
    const bool trails_off = text_[stop] == U'…' || between(stop, end).starts_with(U"..");
    return !goes_on_in_small_letters || !(is_quoted || trails_off);
  }

  std::u32string text_;
  size_t start_ = 0;  // of the sentence at hand
  std::vector<std::string> sentences_;
};

}  // namespace

std::vector<std::string> split_sentences(std::string_view text) { return SentenceSplitter(text).split(); }

std::string join_sentences(const std::vector<std::string>& sentences) {
  std::string text;
  bool needs_space = false;
  for (const std::string& sentence : sentences) {
    const std::u32string characters = code_points(sentence);
    if (characters.empty()) continue;
    if (needs_space) text += ' ';
    text += sentence;
    const size_t last = characters.find_last_not_of(U"\"”’");
    needs_space = last == Characters::npos || !is_wide(characters[last]);
  }
  return text;
}

bool ends_in_stop(std::string_view text) {
  std::u32string characters = code_points(text);
  while (!characters.empty() && (is_space(characters.back()) || is_one_of(characters.back(), closing_marks))) {
    characters.pop_back();
  }
  return !characters.empty() && is_sentence_stop(characters.back());
}

std::vector<std::string> split_clauses(std::string_view sentence, size_t bytes) {
  std::vector<std::string> parts;
  std::string part;
  // the latest places to cut `part` at
  size_t after_mark = 0;
  size_t after_space = 0;
  char32_t previous = 0;
  for (char32_t c : code_points(sentence)) {
    part += to_utf8({&c, 1});
    const bool follows_mark = is_one_of(previous, clause_marks) || is_sentence_stop(previous);
    if ((is_space(c) && follows_mark) || is_one_of(c, wide_clause_marks)) after_mark = part.size();
    if (is_space(c) || after_mark == part.size()) after_space = part.size();
    previous = c;
    if (part.size() <= bytes || after_space == 0) continue;
    const size_t end = 4 * after_mark >= bytes ? after_mark : after_space;  // no mere scrap
    parts.push_back(trim(part.substr(0, end)));
    part.erase(0, end);
    after_space -= end;
    after_mark = 0;
  }
  parts.push_back(trim(part));
  std::erase(parts, "");
  return parts;
}

}  // namespace reel::text
