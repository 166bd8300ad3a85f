#pragma once

#include <reel/models/text/unicode.h>

namespace reel::text {

/// NFC and NFD, but with compatibility characters replaced too, as "ﬁ" is by "fi".
std::string nfkc(std::string_view text);
std::string nfkd(std::string_view text);

/// U+FFFD, which stands for bytes that are not UTF-8.
inline constexpr std::string_view replacement_character = "\uFFFD";

/// Valid UTF-8, with U+FFFD for each stray byte and for each character that is cut short.
std::string mended(std::string_view bytes);

/// How many bytes at the end start a character without finishing it.
size_t unfinished_bytes(std::string_view bytes);

struct Character {
  char32_t code = 0;
  size_t size = 0;  ///< in bytes
};

/// `text` is valid UTF-8, and not empty.
Character first_character(std::string_view text);
Character last_character(std::string_view text);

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

bool is_number(char32_t c);
bool is_mark(char32_t c);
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

/// Unicode's White_Space property, which leaves out the separators U+001C to U+001F.
bool is_white_space(char32_t c);

/// The bytes of White_Space at one end of valid UTF-8.
size_t leading_white_space(std::string_view text);
size_t trailing_white_space(std::string_view text);

}  // namespace reel::text
