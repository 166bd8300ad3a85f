#pragma once

#include <reel/models/text/internal/jinja/values.h>

// Python's strings, on valid UTF-8. Those that take a Heap count their work there.
namespace reel::text::jinja {

/// Empty if `text` is.
std::string_view first_character(std::string_view text);

std::string_view without_leading_spaces(std::string_view text);
std::string_view without_trailing_spaces(std::string_view text);

enum class Ends { left, right, both };

/// Without any of `characters` at its `ends`, or without whitespace there if `characters` is none.
std::string_view stripped(std::string_view text, Ends ends, const Value& characters, Heap& heap);

/// The offset in bytes of the first `part`, or npos.
size_t find_part(std::string_view text, std::string_view part, Heap& heap);

/// What stands between the first `most` separators, or between all of them if `most` is negative.
std::vector<Value> split_parts(std::string_view text, std::string_view separator, int64_t most, Heap& heap);

/// The code points, by which Python measures, indexes and slices a string.
std::u32string decoded(std::string_view text, Heap& heap);

}  // namespace reel::text::jinja
