#include <csv.h>
#include <reel/models/text/internal/rows.h>
#include <reel/models/text/unicode.h>

#include <algorithm>
#include <map>

namespace reel::text {

/// libcsv, a line at a time. A line break within quotes becomes a space.
class CsvParser {
 public:
  enum class Status { row, inside_quotes, bad_quote };

  explicit CsvParser(char separator) {
    csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
    csv_set_delim(&parser_, separator);
    csv_set_term_func(&parser_, [](unsigned char c) -> int { return c == '\n'; });
    csv_set_space_func(&parser_, [](unsigned char c) -> int { return c == ' '; });
    csv_set_blk_size(&parser_, 1 << 16);
  }
  CsvParser(const CsvParser&) = delete;
  CsvParser& operator=(const CsvParser&) = delete;
  ~CsvParser() { csv_free(&parser_); }

  /// Adds the cells that this line completes.
  Status feed(std::string line, std::vector<std::string>& cells) {
    struct Output {
      std::vector<std::string>& cells;
      bool has_ended = false;
    } output{cells};
    const auto on_cell = [](void* bytes, size_t size, void* to) {
      std::ranges::replace(static_cast<Output*>(to)->cells.emplace_back(static_cast<char*>(bytes), size), '\n', ' ');
    };
    const auto on_row = [](int, void* to) { static_cast<Output*>(to)->has_ended = true; };
    line += '\n';
    if (csv_parse(&parser_, line.data(), line.size(), on_cell, on_row, &output) != line.size())
      return Status::bad_quote;
    return output.has_ended ? Status::row : Status::inside_quotes;
  }

 private:
  csv_parser parser_{};
};

namespace {

using Lines = std::vector<std::string>;

constexpr size_t lines_to_look_at = 200;

/// Far past what a corpus keeps, since the end of a quoted cell is found only by reading it all.
constexpr size_t max_row_bytes = 256 * max_line_bytes;

std::string_view name_of(char separator) {
  static const std::map<char, std::string_view> names{{'\t', "tab"}, {',', "comma"}, {';', "semicolon"}, {'|', "bar"}};
  return names.contains(separator) ? names.at(separator) : "separator";
}

bool is_blank(const std::vector<std::string>& cells) {
  return std::ranges::all_of(cells, [](const std::string& cell) { return trim(cell).empty(); });
}

/// The share of the lines that agree on a number of cells, two or more.
double fit_of(char separator, const Lines& lines) {
  CsvParser parser(separator);
  std::map<size_t, size_t> widths;
  std::vector<std::string> cells;
  size_t agreeing = 0, pending = 0;
  for (const std::string& line : lines) {
    ++pending;
    const CsvParser::Status status = parser.feed(line, cells);
    if (status == CsvParser::Status::bad_quote) break;
    if (status == CsvParser::Status::inside_quotes) continue;
    if (cells.size() > 1) agreeing = std::max(agreeing, widths[cells.size()] += pending);
    cells.clear();
    pending = 0;
  }
  return lines.empty() ? 0 : static_cast<double>(agreeing) / static_cast<double>(lines.size());
}

/// The separator of quoted CSV, or 0 for TSV.
char csv_separator(const std::string& name, Lines lines) {
  std::erase_if(lines, [](const std::string& line) { return line.size() > max_row_bytes || trim(line).empty(); });
  std::string ending = name.substr(std::min(name.rfind('.', name.size() - 4), name.size()));
  for (char& c : ending) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const bool is_named_csv = ending == ".csv" || ending == ".csv.gz";
  const auto tabbed = std::ranges::count_if(lines, [](auto& line) { return line.find('\t') != std::string::npos; });
  if (!is_named_csv && 2 * tabbed >= std::ssize(lines)) return 0;

  std::vector<std::pair<double, char>> fits;
  for (char separator : {',', ';', '\t', '|'}) fits.emplace_back(fit_of(separator, lines), separator);
  std::ranges::stable_sort(fits, std::greater(), &std::pair<double, char>::first);
  if (!is_named_csv && fits[0].first <= 0.5) return 0;
  if (fits[0].first > 0 && fits[0].first == fits[1].first) {
    throw Error("{}: its separator could be the {} or the {}; give it with --separator", name, name_of(fits[0].second),
                name_of(fits[1].second));
  }
  return fits[0].second;
}

}  // namespace

Rows::Rows(const std::string& path, char separator) : lines_(path, max_row_bytes), separator_(separator) {
  if (separator == '"' || separator == '\n' || (separator & 0x80) != 0)
    throw Error("{}: that cannot be a separator", path);
  const Lines first = lines_.peek(lines_to_look_at);
  if (std::string line; !first.empty() && first[0].size() == 5 && first[0].starts_with("sep=")) {  // Excel's hint
    lines_.next(line);
    if (separator_ == 0) separator_ = line.back();
  }
  if (separator_ == 0) separator_ = csv_separator(name(), first);
  if (separator_ != 0) csv_ = std::make_unique<CsvParser>(separator_);
  if (separator_ == 0) separator_ = '\t';
}

Rows::~Rows() = default;

bool Rows::next_or_blank(Row& row) {
  std::string line;
  if (!lines_.next(line)) return false;
  row = {lines_.line_number(), {}, line.size() > max_row_bytes};
  if (row.is_too_long) return true;
  if (!csv_) {
    for (size_t first = 0, end = 0; end < line.size(); first = end + 1) {
      end = std::min(line.find('\t', first), line.size());
      row.cells.push_back(line.substr(first, end - first));
    }
    return true;
  }
  for (size_t bytes = 0;; bytes += line.size() + 1) {
    const CsvParser::Status status = csv_->feed(line, row.cells);
    if (status == CsvParser::Status::row) return true;
    if (status == CsvParser::Status::bad_quote) {
      throw Error(
          "{}, line {}: a quote is out of place; in CSV, a cell with quotes is quoted itself, and its own are doubled",
          name(), row.line);
    }
    if (!lines_.next(line) || bytes + line.size() > max_row_bytes) {
      throw Error("{}, line {}: a quote opens here, and never closes", name(), row.line);
    }
    ++row.lines;
  }
}

bool Rows::next(Row& row) {
  while (next_or_blank(row)) {
    if (row.is_too_long || !is_blank(row.cells)) return true;
  }
  return false;
}

std::string Rows::too_narrow(const Row& row, size_t needed) const {
  if (row.cells.size() > 1) {
    return fmt::format("{}, line {}: it has {} cells, so no column {}", name(), row.line, row.cells.size(), needed);
  }
  return fmt::format("{0}, line {1}: there is no {2}; each line must be a source, a {2} and a target", name(), row.line,
                     name_of(separator_));
}

}  // namespace reel::text
