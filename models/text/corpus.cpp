#include <reel/models/text/corpus.h>
#include <reel/models/text/internal/rows.h>
#include <reel/models/text/internal/spool.h>
#include <reel/models/text/unicode.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace reel::text {
namespace {

/// Counts the lines with one fault, for a single notice.
struct Tally {
  size_t count = 0;
  size_t first_line = 0, last_line = 0;

  void add(size_t line) {
    if (std::exchange(last_line, line) != line && count++ == 0) first_line = line;
  }

  void report(Corpus& corpus, const std::string& name, std::string_view what) const {
    if (count == 0) return;
    corpus.notices.push_back(
        fmt::format("{}: {} on {} line{}, first on line {}", name, what, count, count == 1 ? "" : "s", first_line));
  }
};

/// Keeps the usable pairs, and counts the others.
struct Collector {
  Corpus corpus;
  Tally one_sided, too_long;

  void add(size_t line, std::string_view source, std::string_view target) {
    if (std::max(source.size(), target.size()) > max_line_bytes) return too_long.add(line);
    const Pair pair{trim(source), trim(target)};
    if (pair.source.empty() != pair.target.empty()) one_sided.add(line);
    if (!pair.source.empty() && !pair.target.empty()) corpus.push_back(pair);
  }

  Corpus finish(const std::string& name, const std::string& where = "") {
    const std::string over = fmt::format("over {} bytes", max_line_bytes);
    if (corpus.size() == 0 && too_long.count > 0)
      throw Error("{}: the corpus is empty, but for lines of {}", name, over);
    if (corpus.size() == 0)
      throw Error("{}: the corpus is empty: no line has both a source and a target{}", name, where);
    one_sided.report(corpus, name, "dropped a pair with an empty side");
    too_long.report(corpus, name, "dropped a pair of " + over);
    return std::move(corpus);
  }
};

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

Corpus::Corpus(const std::vector<Pair>& pairs) : spool_(std::make_unique<Spool>()) {
  for (const Pair& pair : pairs) push_back(pair);
}

Corpus::Corpus(Corpus&&) noexcept = default;
Corpus& Corpus::operator=(Corpus&&) noexcept = default;
Corpus::~Corpus() = default;

int64_t Corpus::size() const { return spool_->size(); }

/// An entry is the source, a byte that UTF-8 never has, and the target.
void Corpus::push_back(const Pair& pair) {
  if (!is_utf8(pair.source) || !is_utf8(pair.target)) throw Error("Corpus: pair {} is not UTF-8", size() + 1);
  spool_->push_back(pair.source + '\xFF' + pair.target);
}

Pair Corpus::operator[](int64_t i) const {
  const std::string entry = (*spool_)[i];
  const size_t middle = entry.find('\xFF');
  return {entry.substr(0, middle), entry.substr(middle + 1)};
}

Corpus read_aligned(const std::string& source_path, const std::string& target_path) {
  if (source_path == "-" && target_path == "-") throw Error("standard input cannot be both the source and the target");
  LineReader sources(source_path), targets(target_path);
  Collector collector;
  bool is_paired = true;
  for (;;) {
    std::string source, target;
    const bool has_source = sources.next(source), has_target = targets.next(target);
    if (!has_source && !has_target) break;
    if (has_source && has_target) {
      collector.add(sources.line_number(), source, target);
    } else if (!trim(source + target).empty()) {
      is_paired = false;
    }
  }
  if (!is_paired) throw unpaired(sources.name(), sources.line_number(), targets.name(), targets.line_number());
  return collector.finish(fmt::format("{} and {}", sources.name(), targets.name()));
}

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
  Tally wide, quoted, bare_quotes;
  while (rows.next(row)) {
    if (row.is_too_long) {
      collector.too_long.add(row.line);
      continue;
    }
    if (first.cells.empty()) first = row;
    if (row.cells.size() < needed) throw rows.too_narrow(row, needed);
    // In CSV, a cell more or less is what a separator outside quotes looks like.
    if (rows.is_csv() && (filled_width(row) > first.cells.size() || row.cells.size() < filled_width(first))) {
      throw Error("{}, line {}: it has {} cells, but line {} has {}; put quotes around text that holds the separator",
                  rows.name(), row.line, row.cells.size(), first.line, first.cells.size());
    }
    if (wanted.empty() && filled_width(row) > needed) wide.add(row.line);
    const std::string &source = row.cells[columns[0]], &target = row.cells[columns[1]];
    for (const std::string* cell : {&source, &target}) {
      if (rows.is_csv() || cell->find('"') == std::string::npos) continue;
      (looks_quoted(*cell) ? quoted : bare_quotes).add(row.line);
    }
    collector.add(row.line, source, target);
  }
  Corpus corpus = collector.finish(rows.name(), fmt::format(" in columns {} and {}", columns[0] + 1, columns[1] + 1));
  wide.report(corpus, rows.name(), fmt::format("ignored the columns after column {}", needed));
  if (bare_quotes.count == 0) {  // which no spreadsheet writes
    quoted.report(corpus, rows.name(), "kept the quotes around a cell as text (--separator tab removes them)");
  }
  if (!has_header && looks_like_header(corpus[0])) {
    corpus.notices.push_back(fmt::format("{}: took the first row for a pair; --header skips it", rows.name()));
  }
  return corpus;
}

}  // namespace reel::text
