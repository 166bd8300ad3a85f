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

/// Code point by code point.
std::string lowercase(std::string_view text);

/// Without the whitespace at either end.
std::string trim(std::string_view text);

/// With one plain space for each run of whitespace, and none at either end.
std::string fold_spaces(std::string_view text);

/// The runs between whitespace.
std::vector<std::string> words(std::string_view text);

}  // namespace reel::text
