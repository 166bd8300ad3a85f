#pragma once

#include <reel/models/text/unicode.h>

namespace reel::text {

/// In NFD without its non-spacing marks or, if `compatible`, in NFKD without any marks.
std::string without_accents(std::string_view text, bool compatible = false);

/// With every `old` replaced, from the left.
std::string replaced(std::string_view text, std::string_view old, std::string_view with);

/// The longest start of `text` that has at most `bytes`, and cuts no character in two.
std::string_view head(std::string_view text, size_t bytes);

std::u32string code_points(std::string_view text);
std::string to_utf8(std::u32string_view code_points);

/// Whitespace as Python has it, which the standard metrics rely on.
bool is_space(char32_t c);

}  // namespace reel::text
