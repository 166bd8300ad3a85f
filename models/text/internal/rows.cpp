#include <reel/models/text/internal/cells.h>
#include <reel/models/text/internal/json_lines.h>
#include <reel/models/text/internal/rows.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>
#include <map>

namespace reel::text {
namespace {

constexpr std::string_view usual_separators = ",;\t|";
constexpr std::string_view triple_bars = " ||| ";  // as word aligners have their pairs

std::string_view name_of(char separator) {
  static const std::map<char, std::string_view> names{{'\t', "tab"}, {',', "comma"}, {';', "semicolon"}, {'|', "bar"}};
  return names.contains(separator) ? names.at(separator) : "separator";
}

bool has_odd_quotes(std::string_view line) { return std::ranges::count(line, '"') % 2 == 1; }

bool half_hold(const std::vector<std::string>& lines, std::string_view part) {
  const auto holds = [&](const std::string& line) { return line.find(part) != std::string::npos; };
  return 2 * std::ranges::count_if(lines, holds) >= std::ssize(lines);
}

void refuse_markup(const std::string& first_line, const std::string& name) {
  for (const char* start : {"<?xml", "<tmx", "<!DOCTYPE", "<xliff"}) {
    if (!first_line.starts_with(start)) continue;
    throw Error("{}: this is XML, such as TMX or XLIFF; export its pairs as TSV, CSV or JSON Lines", name);
  }
  if (first_line.find('\t') != std::string::npos) return;
  if (first_line == "[" || first_line == "{" || first_line.starts_with("[{") || first_line.starts_with("[[\"")) {
    throw Error("{}: this is one JSON document, and not JSON Lines; jq -c '.[]' puts each row on its own line", name);
  }
}

}  // namespace

bool is_named(const std::string& path, std::string_view ending) {
  std::string name = path;
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name.ends_with(ending) || name.ends_with(fmt::format("{}.gz", ending));
}

size_t Row::filled_width() const {
  size_t width = cells.size();
  while (width > 0 && trim(cells[width - 1]).empty()) --width;
  return width;
}

std::string Row::shown() const {
  constexpr size_t most_cells = 8;
  constexpr size_t most_bytes = 40;
  std::string text;
  for (size_t i = 0; i < std::min(cells.size(), most_cells); ++i) {
    text += fmt::format("{}'{}'", i > 0 ? ", " : "", head(trim(cells[i]), most_bytes));
  }
  return text;
}

Rows::Rows(LineReader& reader, const TableOptions& options, Collector& collector)
    : name_(reader.name()), separator_(options.separator), is_literal_(options.literal) {
  if (separator_ == '"' || separator_ == '\n' || (separator_ & 0x80) != 0) {
    throw Error("{}: that cannot be a separator", name_);
  }
  bool has_begun = false;
  for (std::string line; reader.next(line);) {
    if (!has_begun) refuse_markup(trim(line), name_);
    has_begun = has_begun || !trim(line).empty();
    const bool is_excel_hint = reader.line_number() == 1 && line.size() == 5 && line.starts_with("sep=");
    if (is_excel_hint && separator_ == 0) separator_ = line.back();
    if (line.size() > max_bytes) collector.add_too_long(reader.line_number());
    lines_.push_back(is_excel_hint || line.size() > max_bytes ? "" : line);
  }
  is_quoted_ = separator_ != 0;
  if (separator_ == 0) choose_format();
}

std::string_view Rows::separator_name() const { return has_triple_bars_ ? "|||" : name_of(separator_); }

std::string Rows::line_at(size_t index) const {
  const std::string line = lines_[static_cast<int64_t>(index)];
  return has_triple_bars_ ? replaced(replaced(line, "\t", " "), "|||", "\t") : line;
}

/// A line, and those after it that its open quote takes in. `index` moves past them.
std::string Rows::record_at(size_t& index) const {
  std::string record = line_at(index++);
  for (bool is_open = has_odd_quotes(record); is_open && std::cmp_less(index, lines_.size());) {
    if (record.size() > max_bytes) break;
    const std::string line = line_at(index++);
    record.append("\n").append(line);
    is_open = !has_odd_quotes(line);
  }
  return record;
}

/// As CSV if it is that, and otherwise one line whose quotes are text.
Row Rows::lenient_row(size_t& index, char separator) const {
  const size_t first = index;
  QuotedRow row = split_quoted(record_at(index), separator);
  if (row.fault.empty() && !(row.swallows_cells && separator == '\t')) return {first + 1, std::move(row.cells)};
  index = first + 1;
  return {first + 1, split_at(line_at(first), separator)};
}

Row Rows::json_row(size_t index) const try {
  return {index + 1, json_cells(line_at(index), fields_)};
} catch (const Error& error) {
  throw Error("{}, line {}: {}", name_, index + 1, error.what());
}

/// Those that tell the format: without blank ones, and without the titles and comments at the top.
std::vector<std::string> Rows::first_lines() const {
  std::vector<std::string> lines;
  for (int64_t i = 0; i < lines_.size() && lines.size() < rows_to_look_at; ++i) {
    const std::string line = lines_[i];
    const bool is_title = line.starts_with("# ") || line.find_first_of(usual_separators) == std::string::npos;
    if (!trim(line).empty() && !(is_title && lines.empty())) lines.push_back(line);
  }
  return lines;
}

/// The share of the first rows that agree on a number of cells, two or more.
double Rows::fit_of(char separator) const {
  std::map<size_t, size_t> rows_by_width;
  size_t rows = 0;
  size_t agreeing = 0;
  for (size_t index = 0; std::cmp_less(index, lines_.size()) && rows < rows_to_look_at;) {
    const std::string line = line_at(index);
    const Row row = lenient_row(index, separator);
    const bool is_title = line.starts_with("# ") || line.find_first_of(",;\t|\"") == std::string::npos;
    if (trim(line).empty() || (is_title && rows == 0)) continue;
    ++rows;
    if (row.cells.size() > 1) agreeing = std::max(agreeing, ++rows_by_width[row.cells.size()]);
  }
  return static_cast<double>(agreeing) / static_cast<double>(std::max<size_t>(rows, 1));
}

void Rows::choose_format() {
  separator_ = '\t';
  const std::vector<std::string> lines = first_lines();
  if (lines.empty()) return;
  fields_ = json_fields(lines[0]);
  if (fields_.size() >= 2) return;
  if (is_json() || is_named(name_, ".jsonl") || (lines[0].starts_with("{\"") && !half_hold(lines, "\t"))) {
    throw Error("{}: its first row is not a JSON object with two fields of text: {}", name_, head(lines[0], 80));
  }
  const bool is_named_csv = is_named(name_, ".csv");
  if (!is_named_csv && half_hold(lines, "\t")) return;
  has_triple_bars_ = !is_named_csv && half_hold(lines, triple_bars);
  if (has_triple_bars_) return;

  std::vector<std::pair<double, char>> fits;
  for (char separator : usual_separators) fits.emplace_back(fit_of(separator), separator);
  std::ranges::stable_sort(fits, std::greater(), &std::pair<double, char>::first);
  if (!is_named_csv && fits[0].first <= 0.5) return;
  if (fits[0].first > 0 && fits[0].first == fits[1].first) {
    throw Error("{}: its separator could be the {} or the {}; give it with --separator", name_, name_of(fits[0].second),
                name_of(fits[1].second));
  }
  separator_ = fits[0].second;
  is_quoted_ = true;
}

/// It is if every quote is valid CSV quoting, and either one was needed or every cell of text has them.
bool Rows::is_tsv_quoted() const {
  bool needs_quotes = false;
  bool has_bare_text = false;
  for (size_t index = next_; std::cmp_less(index, lines_.size());) {
    const QuotedRow row = split_quoted(record_at(index), separator_);
    if (!row.fault.empty() || row.swallows_cells) return false;
    needs_quotes |= row.needs_quotes;
    has_bare_text |= row.has_bare_text;
  }
  return needs_quotes || !has_bare_text;
}

std::vector<Row> Rows::sample() const {
  std::vector<Row> rows;
  if (is_json()) rows.push_back({0, fields_});
  for (size_t index = 0; std::cmp_less(index, lines_.size()) && rows.size() < rows_to_look_at;) {
    Row row = is_json() ? json_row(index++) : lenient_row(index, separator_);
    if (row.filled_width() > 0) rows.push_back(std::move(row));
  }
  return rows;
}

void Rows::start_at(size_t line) {
  next_ = std::max<size_t>(line, 1) - 1;
  if (!is_quoted_ && !is_literal_ && !is_json() && !has_triple_bars_) is_quoted_ = is_tsv_quoted();
}

bool Rows::next(Row& row) {
  while (std::cmp_less(next_, lines_.size())) {
    const size_t line = next_ + 1;
    if (is_json()) {
      row = json_row(next_++);
    } else if (is_quoted_) {
      QuotedRow quoted = split_quoted(record_at(next_), separator_);
      if (!quoted.fault.empty()) throw Error("{}, line {}: {}", name_, line, quoted.fault);
      row = {line, std::move(quoted.cells)};
    } else {
      row = {line, split_at(line_at(next_++), separator_)};
    }
    if (row.filled_width() > 0) return true;
  }
  return false;
}

}  // namespace reel::text
