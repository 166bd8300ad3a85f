// The pairs of a table.
#include <reel/models/text/internal/json_lines.h>
#include <reel/models/text/internal/layout.h>

namespace reel::text {
namespace {

/// A cell more or less than in the first row is what a separator within the text looks like.
void check_width(const Row& row, const Row& first, const Layout& layout, const Rows& rows, bool is_literal) {
  const size_t needed = std::ranges::max(layout.columns) + 1;
  const std::string_view separator = rows.separator_name();
  const auto where = [&] { return fmt::format("{}, line {}", rows.name(), row.line); };
  if (row.cells.size() == 1) {
    throw Error("{}: there is no {} in {}; {}", where(), separator, row.shown(),
                row.line == first.line ? "a row is a source and a target, and a title needs a header below it"
                                       : "each row must have a source and a target");
  }
  if (row.cells.size() < needed) throw Error("{}: it has {} cells, so no column {}", where(), row.cells.size(), needed);
  if (is_literal && !rows.is_quoted()) return;
  const bool is_narrower = row.cells.size() < first.filled_width();
  if (row.filled_width() <= first.cells.size() && !is_narrower) return;
  throw Error("{}: it has {} cells, {}, but line {} has {}; {}", where(), row.cells.size(), row.shown(), first.line,
              first.cells.size(),
              rows.is_quoted()
                  ? "put quotes around text that holds the separator"
                  : fmt::format("mend the row's {}s, or add --literal to ignore further cells", separator));
}

/// As where two files were joined. Throws if its columns are in another order.
bool repeats_header(const Row& row, const Row& header, const Rows& rows) {
  if (row.cells == header.cells) return true;
  if (!std::ranges::is_permutation(row.cells, header.cells)) return false;
  throw Error("{}, line {}: the header comes again, with its columns in another order", rows.name(), row.line);
}

/// In a sentence, a space follows a comma or a semicolon.
bool has_csv_separator(const std::string& line) {
  for (size_t at = 0; (at = line.find_first_of(",;|", at)) != std::string::npos;) {
    if (++at < line.size() && line[at] != ' ') return true;
  }
  return false;
}

/// Says which columns are read, unless the table has no others and no header.
void describe(const Layout& layout, const Row& first, const Rows& rows, Corpus& corpus) {
  const auto [source, target] = layout.columns;
  if (layout.header && std::max(source, target) < first.cells.size()) {
    corpus.column_names = {trim(first.cells[source]), trim(first.cells[target])};
    corpus.notices.push_back(fmt::format("{}: the source is '{}' and the target '{}'", rows.name(),
                                         corpus.column_names[0], corpus.column_names[1]));
  } else if (first.filled_width() > 2) {
    corpus.notices.push_back(fmt::format("{}: of {} columns, the source is column {} and the target column {}",
                                         rows.name(), first.filled_width(), source + 1, target + 1));
  }
}

}  // namespace

Corpus read_table(const std::string& path, const TableOptions& options) {
  if (!options.columns.empty() && options.columns.size() != 2) {
    throw Error("a table needs two columns, not {}", options.columns.size());
  }
  LineReader reader(path, Rows::max_bytes, options.literal);
  Collector collector(reader.name());
  Rows rows(reader, options, collector);
  const Layout layout = layout_of(rows, options);
  const auto [source, target] = layout.columns;

  rows.start_at(layout.header ? layout.header->line : 1);
  Row first = rows.is_json() ? *layout.header : Row();
  for (Row row; rows.next(row);) {
    if (first.cells.empty()) first = row;
    if (layout.header && row.line == first.line) continue;
    if (layout.header && !options.literal && !rows.is_json() && repeats_header(row, first, rows)) continue;
    check_width(row, first, layout, rows, options.literal);
    collector.add(row.line, row.cells[source], row.cells[target]);
  }
  describe(layout, first, rows, collector.corpus);
  return collector.finish(fmt::format(" in columns {} and {}", source + 1, target + 1));
}

bool looks_like_table(const std::string& path, const std::vector<std::string>& lines) {
  const bool is_named_csv = is_named(path, ".csv");
  size_t filled = 0;
  size_t rows = 0;
  for (size_t i = 0; i < std::min(lines.size(), rows_to_look_at); ++i) {
    const std::string line = trim(lines[i]);
    filled += !line.empty();
    rows += line.find('\t') != std::string::npos || (is_named_csv && has_csv_separator(line)) ||
            line.find(" ||| ") != std::string::npos || json_fields(line).size() >= 2;
  }
  return 2 * rows > filled;
}

}  // namespace reel::text
