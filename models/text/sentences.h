#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reel::text {

/// Cuts a text after each stop that ends a sentence, and at each line break. The stop of an abbreviation, an initial or
/// an ordinal ends none, nor does one within a link or a short quotation. Only the whitespace between sentences is
/// lost.
std::vector<std::string> split_sentences(std::string_view text);

/// With a space between each two, except after Chinese or Japanese text.
std::string join_sentences(const std::vector<std::string>& sentences);

/// Whether a text ends in a full stop, a question mark or the like, and perhaps a closing quote.
bool ends_in_stop(std::string_view text);

/// Cuts a sentence that has no end into parts of about `bytes` at most: after commas and the like where it can, and
/// otherwise at spaces. A longer part has neither.
std::vector<std::string> split_clauses(std::string_view sentence, size_t bytes);

}  // namespace reel::text
