#include <reel/models/text/internal/cells.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>

namespace reel::text {
namespace {

constexpr size_t nowhere = std::string_view::npos;

constexpr std::string_view stray_quote =
    "a quote is out of place; in CSV, a cell with quotes is quoted itself, and its own are doubled";

bool holds(std::string_view text, char c) { return text.find(c) != nowhere; }

size_t closing_quote(std::string_view row, size_t opening) {
  size_t at = row.find('"', opening + 1);
  while (at != nowhere && row.substr(at).starts_with("\"\"")) at = row.find('"', at + 2);
  return at;
}

void add_bare_cell(std::string_view cell, QuotedRow& row) {
  if (holds(cell, '"')) row.fault = stray_quote;
  row.has_bare_text |= !cell.empty() && !is_number(cell);
  row.cells.emplace_back(cell);
}

void add_quoted_cell(std::string_view inside, char separator, QuotedRow& row) {
  row.needs_quotes |= holds(inside, '"') || holds(inside, separator) || holds(inside, '\n');
  row.swallows_cells |= holds(inside, separator) && holds(inside, '\n');
  row.cells.push_back(replaced(inside, "\"\"", "\""));
}

}  // namespace

QuotedRow split_quoted(std::string_view row, char separator) {
  const std::string_view spaces = separator == ' ' ? "" : " ";
  QuotedRow result;
  for (size_t end = 0; result.fault.empty(); row.remove_prefix(end + 1)) {
    const size_t first = row.find_first_not_of(spaces);
    if (first == nowhere || row[first] != '"') {
      end = row.find(separator);
      add_bare_cell(row.substr(0, end), result);
    } else {
      const size_t last = closing_quote(row, first);
      if (last == nowhere) return {.cells = {}, .fault = "a quote opens here, and never closes"};
      add_quoted_cell(row.substr(first + 1, last - first - 1), separator, result);
      end = row.find_first_not_of(spaces, last + 1);
      if (end != nowhere && row[end] != separator) result.fault = stray_quote;
    }
    if (end == nowhere) break;
  }
  return result;
}

bool is_number(std::string_view cell) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  return cell.find_first_of("0123456789") != nowhere && cell.find_first_not_of("0123456789.") == nowhere;
}

}  // namespace reel::text
