#pragma once

#include <reel/models/text/unicode.h>

namespace reel::text {

/// In NFD without its non-spacing marks or, if `compatible`, in NFKD without any marks.
std::string without_accents(std::string_view text, bool compatible = false);

/// With every `old` replaced, from the left.
std::string replaced(std::string_view text, std::string_view old, std::string_view with);

/// What stands between the separators, empty parts too.
std::vector<std::string> split_at(std::string_view text, char separator);

/// Whether `word` is in a list that has a space between its words.
bool is_among(std::string_view word, std::string_view list);

/// The longest start of `text` that has at most `bytes`, and cuts no character in two.
std::string_view head(std::string_view text, size_t bytes);

std::u32string code_points(std::string_view text);
std::string to_utf8(std::u32string_view code_points);

bool is_letter(char32_t c);
bool is_capital(char32_t c);
bool is_small_letter(char32_t c);
char32_t to_capital(char32_t c);
char32_t to_small_letter(char32_t c);

bool is_han(char32_t c);
bool is_kana(char32_t c);
bool is_hangul_syllable(char32_t c);

/// Thai, Lao, Tibetan, Burmese and Khmer, which put no spaces between words.
bool is_of_unspaced_alphabet(char32_t c);

/// Whitespace as Python has it, which the standard metrics rely on.
bool is_space(char32_t c);

}  // namespace reel::text
