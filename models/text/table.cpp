// Which cells of a table are the pairs.
#include <reel/models/text/internal/collector.h>
#include <reel/models/text/internal/rows.h>
#include <reel/models/text/internal/unicode.h>

#include <array>
#include <charconv>

namespace reel::text {
namespace {

using Columns = std::array<size_t, 2>;

/// From 0, or nothing for a name.
std::optional<size_t> column_number(const std::string& column) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(column.data(), column.data() + column.size(), number);
  if (error != std::errc() || *end != '\0') return {};
  if (number < 1) throw Error("columns are counted from 1, so there is no column {}", number);
  return number - 1;
}

std::string folded(std::string_view name) { return nfc(lowercase(trim(name))); }

/// Where the columns are, if this row is the header.
std::optional<Columns> columns_in(const Row& row, const std::vector<std::string>& wanted, const std::string& file) {
  std::vector<size_t> found;
  for (size_t i = 0; i < row.cells.size(); ++i) {
    if (!trim(row.cells[i]).empty()) found.push_back(i);
  }
  if (found.size() < 2) return {};  // a title
  if (wanted.empty()) return Columns{found[0], found[1]};
  found.clear();
  for (const std::string& column : wanted) {
    const auto is_named = [&](const std::string& cell) { return folded(cell) == folded(column); };
    if (const auto number = column_number(column)) {
      found.push_back(*number);
    } else if (std::ranges::count_if(row.cells, is_named) > 1) {
      throw Error("{}, line {}: two columns are named '{}'; give its number", file, row.line, column);
    } else {
      found.push_back(std::ranges::find_if(row.cells, is_named) - row.cells.begin());
    }
    if (found.back() >= row.cells.size()) return {};
  }
  return Columns{found[0], found[1]};
}

/// Reads up to the header, and leaves that in `row`.
Columns read_header(Rows& rows, Row& row, const std::vector<std::string>& wanted, Corpus& corpus) {
  std::string likeliest;
  for (size_t above = 0; above <= most_title_rows && rows.next(row); ++above) {
    if (const auto columns = columns_in(row, wanted, rows.name())) {
      corpus.notices.push_back(fmt::format("{}: the header is on line {}; the source is '{}' and the target '{}'",
                                           rows.name(), row.line, trim(row.cells[(*columns)[0]]),
                                           trim(row.cells[(*columns)[1]])));
      return *columns;
    }
    std::erase(row.cells, "");
    if (row.cells.size() < 2 || !likeliest.empty()) continue;
    likeliest = fmt::format("; line {} has", row.line);
    for (const std::string& cell : row.cells) likeliest += fmt::format(" '{}'", head(cell, 40));
  }
  throw Error("{}: there is no header with {}{}", rows.name(),
              wanted.empty() ? "two columns" : fmt::format("the columns '{}' and '{}'", wanted[0], wanted[1]),
              likeliest);
}

/// As a spreadsheet writes a cell that holds quotes or commas.
bool looks_quoted(std::string_view cell) {
  if (cell.size() < 2 || cell.front() != '"' || cell.back() != '"') return false;
  for (size_t i = 1; i + 1 < cell.size(); ++i) {
    if (cell[i] == '"' && (cell[++i] != '"' || i + 1 == cell.size())) return false;
  }
  return true;
}

/// Quotes in TSV are text, but a spreadsheet may have meant them as quoting.
class TsvQuotes {
 public:
  void look_at(const Row& row) {
    const auto is_odd = [](const std::string& cell) { return std::ranges::count(cell, '"') % 2 == 1; };
    if (open_line_ > 0 && row.cells[0].ends_with('"') && is_odd(row.cells[0])) spanning_.add(open_line_);
    open_line_ = row.cells.back().starts_with('"') && is_odd(row.cells.back()) ? row.line : 0;
    for (const std::string& cell : row.cells) {
      if (cell.find('"') != std::string::npos) (looks_quoted(cell) ? quoted_ : bare_).add(row.line);
    }
  }

  /// For an error in the row after the last that it saw.
  std::string hint() const {
    return open_line_ == 0
               ? ""
               : fmt::format(". If the quote on line {} opens a spreadsheet's cell, add --separator tab", open_line_);
  }

  void report(Corpus& corpus, const std::string& name) const {
    spanning_.report(corpus, name,
                     "ended a row within quotes (--separator tab reads a spreadsheet's cell of several lines)");
    if (bare_.count > 0) return;  // which no spreadsheet writes
    quoted_.report(corpus, name, "kept the quotes around a cell as text (--separator tab removes them)");
  }

 private:
  Tally quoted_, bare_, spanning_;
  size_t open_line_ = 0;
};

bool looks_like_header(const Pair& pair) {
  constexpr std::array names{"source", "src", "input", "target", "tgt", "output"};
  return std::ranges::count(names, lowercase(pair.source)) > 0 && std::ranges::count(names, lowercase(pair.target)) > 0;
}

/// Without its empty cells at the end.
size_t filled_width(const Row& row) {
  size_t width = row.cells.size();
  while (width > 0 && trim(row.cells[width - 1]).empty()) --width;
  return width;
}

}  // namespace

Corpus read_table(const std::string& path, const TableOptions& options) {
  const std::vector<std::string>& wanted = options.columns;
  if (!wanted.empty() && wanted.size() != 2) throw Error("a table needs two columns, not {}", wanted.size());
  const bool has_header = options.header || !std::ranges::all_of(wanted, [](auto& c) { return !!column_number(c); });
  Rows rows(path, options.separator);
  Collector collector;
  Row row;
  Columns columns{0, 1};
  if (has_header) {
    columns = read_header(rows, row, wanted, collector.corpus);
  } else if (!wanted.empty()) {
    columns = {*column_number(wanted[0]), *column_number(wanted[1])};
  }
  if (columns[0] == columns[1]) throw Error("{}: the source and the target are both column {}", path, columns[0] + 1);

  const size_t needed = std::max(columns[0], columns[1]) + 1;
  Row first = row;
  Tally wide, tall;
  TsvQuotes quotes;
  while (rows.next(row)) {
    if (row.is_too_long) {
      collector.too_long.add(row.line);
      continue;
    }
    if (first.cells.empty()) first = row;
    if (row.cells.size() < needed) throw Error("{}{}", rows.too_narrow(row, needed), quotes.hint());
    // In CSV, a cell more or less is what a separator outside quotes looks like.
    if (rows.is_csv() && (filled_width(row) > first.cells.size() || row.cells.size() < filled_width(first))) {
      throw Error("{}, line {}: it has {} cells, but line {} has {}; put quotes around text that holds the separator",
                  rows.name(), row.line, row.cells.size(), first.line, first.cells.size());
    }
    if (wanted.empty() && filled_width(row) > needed) wide.add(row.line);
    if (row.lines > 1) tall.add(row.line);
    if (!rows.is_csv()) quotes.look_at(row);
    collector.add(row.line, row.cells[columns[0]], row.cells[columns[1]]);
  }
  Corpus corpus = collector.finish(rows.name(), fmt::format(" in columns {} and {}", columns[0] + 1, columns[1] + 1));
  wide.report(corpus, rows.name(), fmt::format("ignored the columns after column {}", needed));
  tall.report(corpus, rows.name(), "joined a quoted cell of several lines, which starts");
  quotes.report(corpus, rows.name());
  if (!has_header && looks_like_header(corpus[0])) {
    corpus.notices.push_back(fmt::format("{}: took the first row for a pair; --header skips it", rows.name()));
  }
  return corpus;
}

}  // namespace reel::text
