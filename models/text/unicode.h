#pragma once

#include <string>
#include <string_view>
#include <vector>

// Text is UTF-8 throughout. Those that have to decode it throw on anything else.
namespace reel::text {

bool is_utf8(std::string_view bytes);

/// Normal form C, in which a letter and its accents are one code point wherever Unicode has one for them.
std::string nfc(std::string_view text);

/// Normal form D, in which accents stand apart from their letters, and a Hangul syllable is its two or three letters.
std::string nfd(std::string_view text);

/// In NFD without its non-spacing marks or, if `compatible`, in NFKD without any marks.
std::string without_accents(std::string_view text, bool compatible = false);

/// Code point by code point.
std::string lowercase(std::string_view text);

/// With every `old` replaced, from the left.
std::string replaced(std::string_view text, std::string_view old, std::string_view with);

/// The longest start of `text` that has at most `bytes`, and cuts no character in two.
std::string_view head(std::string_view text, size_t bytes);

std::u32string code_points(std::string_view text);
std::string to_utf8(std::u32string_view code_points);

/// Whitespace as Python has it, which the standard metrics rely on.
bool is_space(char32_t c);

/// Without the whitespace at either end.
std::string trim(std::string_view text);

/// The runs between whitespace.
std::vector<std::string> words(std::string_view text);

}  // namespace reel::text
