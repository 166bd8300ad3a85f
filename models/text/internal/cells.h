#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reel::text {

/// A row of CSV, with what its quotes were like.
struct QuotedRow {
  std::vector<std::string> cells;
  std::string_view fault{};     ///< why it is not CSV, or nothing
  bool needs_quotes = false;    ///< a quoted cell holds a quote, a separator or a line break
  bool has_bare_text = false;   ///< a cell that is more than a number has no quotes
  bool swallows_cells = false;  ///< a cell holds both a line break and a separator, as two stray quotes would make
};

/// Follows RFC 4180, but allows spaces around a quoted cell. A line break within quotes becomes a space.
QuotedRow split_quoted(std::string_view row, char separator);

/// In digits, with a sign or a decimal point at most.
bool is_number(std::string_view cell);

}  // namespace reel::text
