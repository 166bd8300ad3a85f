#include <reel/models/seq2seq/internal/unknown.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>
#include <map>

namespace reel::seq2seq {
namespace {

/// Typographic marks, and below them the plain ones.
constexpr std::u32string_view typographic_marks = U"‘’‚“”„«»‐‑–—";
constexpr std::u32string_view plain_marks = U"\'\'\'\"\"\"\"\"----";

char32_t first_of(std::string_view text) { return text.empty() ? U' ' : text::code_points(text).front(); }
char32_t last_of(std::string_view text) { return text.empty() ? U' ' : text::code_points(text).back(); }

/// The character itself or a form of it that the tokenizer has, or else 0.
char32_t known_form(char32_t c, const text::Tokenizer& tokenizer) {
  std::u32string forms{c};
  if (text::is_space(c)) forms += U' ';
  if (const size_t mark = typographic_marks.find(c); mark != std::u32string::npos) forms += plain_marks[mark];
  if (!tokenizer.is_pretrained()) {  // a pretrained model copies "Ö" as it is, which is better
    forms += {text::to_small_letter(c), text::to_capital(c)};
  }
  const auto found = std::ranges::find_if(forms, [&](char32_t form) {
    return tokenizer.knows(text::to_utf8({&form, 1}));
  });
  return found == forms.end() ? 0 : *found;
}

Readable with_readable_characters(const std::string& given, const text::Tokenizer& tokenizer) {
  std::u32string characters = text::code_points(text::nfc(given));
  std::map<char32_t, char32_t> forms;
  Readable result;
  int64_t letters = 0;
  int64_t unknown_letters = 0;
  bool is_in_run = false;
  for (size_t i = 0; i < characters.size(); ++i) {
    char32_t& c = characters[i];
    if (!forms.contains(c)) forms[c] = known_form(c, tokenizer);
    const bool is_known = forms[c] != 0;
    letters += text::is_letter(c);
    if (is_known) {
      c = forms[c];
      if (is_in_run) result.unknown.back().after = c;
    } else {
      if (!is_in_run) result.unknown.push_back({.text = {}, .before = i > 0 ? characters[i - 1] : U' '});
      result.unknown.back().text += text::to_utf8({&c, 1});
      unknown_letters += text::is_letter(c);
    }
    is_in_run = !is_known;
  }
  result.text = text::to_utf8(characters);
  // A pretrained model copies what it cannot read, and so makes sense of a few known letters.
  result.is_foreign =
      tokenizer.is_pretrained() ? letters > 0 && unknown_letters == letters : 5 * unknown_letters > 4 * letters;
  return result;
}

/// No text counts as foreign here, since such a model is trained to copy the words that it does not know.
Readable with_readable_words(const std::string& given, const text::Tokenizer& tokenizer) {
  Readable result;
  for (std::string word : text::split_at(given, ' ')) {
    if (!tokenizer.knows(word) && tokenizer.knows(text::lowercase(word))) word = text::lowercase(word);
    if (!tokenizer.knows(word)) result.unknown.push_back({word});
    result.text.append(word).append(" ");
  }
  result.text.pop_back();
  return result;
}

}  // namespace

Readable make_readable(const std::string& text, const text::Tokenizer& tokenizer) {
  if (tokenizer.knows(text)) return {text};
  return tokenizer.rules().kind == text::Tokens::word ? with_readable_words(text, tokenizer)
                                                      : with_readable_characters(text, tokenizer);
}

std::string with_unknown_copied(std::string_view output, std::string_view mark, const std::vector<Unknown>& unknown) {
  std::string result;
  std::vector<bool> is_used(unknown.size());
  for (size_t at = 0; (at = output.find(mark)) != std::string_view::npos;) {
    result += output.substr(0, at);
    output.remove_prefix(at + mark.size());
    const char32_t before = last_of(result);
    const char32_t after = first_of(output);
    const auto fit = [&](size_t i) {
      const bool fits_before = unknown[i].before == before;
      const bool fits_after = unknown[i].after == after;
      const bool is_in_word = text::is_letter(before) || text::is_letter(after);
      const bool fits_word = (fits_before && text::is_letter(before)) || (fits_after && text::is_letter(after));
      if ((is_in_word && !fits_word) || (is_used[i] && !(fits_before && fits_after))) return 0;
      return 2 * (fits_before + fits_after) + !is_used[i];
    };
    size_t best = 0;
    for (size_t i = 1; i < unknown.size(); ++i) best = fit(i) > fit(best) ? i : best;
    const bool is_found = !unknown.empty() && fit(best) > 0;
    result += is_found ? std::string_view(unknown[best].text) : mark;
    if (is_found) is_used[best] = true;
  }
  return result.append(output);
}

std::vector<StandIn> stand_ins_between(std::string_view start, std::string_view rest,
                                       const text::Tokenizer& tokenizer) {
  constexpr std::u32string_view bearers_of_accents = U"aeiouycn";
  constexpr char32_t first_accented = U'À';
  constexpr char32_t last_accented = U'Ț';
  const auto knows = [&](char32_t c) { return tokenizer.knows(text::to_utf8({&c, 1})); };
  std::vector<StandIn> letters;
  if (text::is_letter(last_of(start))) {
    for (char32_t c : bearers_of_accents) {
      if (knows(c)) letters.push_back({c, c});
    }
  } else if (text::is_small_letter(first_of(rest))) {
    for (char32_t c = first_accented; c <= last_accented; ++c) {
      const char32_t small = text::to_small_letter(c);
      if (text::to_capital(small) == c && !knows(c) && knows(small)) letters.push_back({c, small});
    }
  }
  return letters;
}

}  // namespace reel::seq2seq
