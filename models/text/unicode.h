#pragma once

#include <string>
#include <string_view>
#include <vector>

// Text is UTF-8 throughout. All but `is_utf8` throw on anything else.
namespace reel::text {

bool is_utf8(std::string_view bytes);

/// Normal form C, in which a letter and its accents are one code point wherever Unicode has one for them.
std::string nfc(std::string_view text);

std::u32string code_points(std::string_view text);
std::string to_utf8(std::u32string_view code_points);

/// Whitespace as Python has it, which the standard metrics rely on.
bool is_space(char32_t c);

/// Without the whitespace at either end.
std::string trim(std::string_view text);

}  // namespace reel::text
