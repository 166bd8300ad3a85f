#include <reel/models/text/internal/column_names.h>
#include <reel/models/text/internal/layout.h>
#include <reel/models/text/internal/unicode.h>

#include <charconv>
#include <span>

namespace reel::text {
namespace {

using Sample = std::span<const Row>;

constexpr size_t most_titles = 10;

/// From 0, or nothing for a name.
std::optional<size_t> column_number(const std::string& column) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(column.data(), column.data() + column.size(), number);
  if (error != std::errc() || *end != '\0') return {};
  if (number < 1) throw Error("columns are counted from 1, so there is no column {}", number);
  return number - 1;
}

size_t filled_cells(const Row& row) {
  return std::ranges::count_if(row.cells, [](const std::string& cell) { return !trim(cell).empty(); });
}

bool is_comment(const Row& row) { return row.cells[0].starts_with('#'); }

/// In a list of words, "es" and "it" are a pair. English's code is in most headers, and seldom in such a pair.
bool could_be_words(const Row& row) {
  return std::ranges::all_of(
      row.cells, [](const std::string& cell) { return cell.size() <= 3 && meaning_of(cell).language != "en"; });
}

/// Whether a row has known names, or names a first column in which the rows below it have ids.
bool is_header(Sample rows, size_t place) {
  const Row& row = rows[place];
  const Sample below = rows.subspan(place + 1);
  if (row.cells.size() >= 3 && filled_cells(row) >= 2 && !is_comment(row) && names_ids(row, below)) return true;
  // A language's code that its neighbour has too is data.
  const Row* neighbour = !below.empty() ? &below[0] : place > 0 ? &rows[place - 1] : nullptr;
  std::vector<std::string> names;
  for (size_t column = 0; column < row.cells.size(); ++column) {
    if (!neighbour || row.cell(column) != neighbour->cell(column)) names.push_back(row.cell(column));
  }
  return are_known_names(names);
}

class LayoutFinder {
 public:
  LayoutFinder(const Rows& table, const TableOptions& options)
      : table_(table), options_(options), rows_(table.sample()) {}

  Layout find() const {
    if (rows_.empty()) return {{}, {0, 1}};
    const std::optional<size_t> place = header_place();
    const Row* header = place ? &rows_[*place] : nullptr;
    const Sample data = Sample(rows_).subspan(place ? *place + 1 : 0);
    const std::optional<Columns> columns =
        options_.columns.empty() ? choose_columns(header, data, options_) : asked_columns(header);
    if (columns) return {header ? std::optional(*header) : std::nullopt, *columns};
    if (data.empty()) return {*header, {0, 1}};  // and it will be refused as empty
    const Row& shown = header ? *header : data[0];
    throw Error("{}, line {}: it is unclear which of {} are the source and the target; give them with --columns",
                table_.name(), std::max<size_t>(shown.line, 1), shown.shown());
  }

 private:
  bool asks_for_names() const {
    return !std::ranges::all_of(options_.columns, [](auto& c) { return !!column_number(c); });
  }

  /// The rows that may be a header: the first, and those under up to `most_titles` titles and any comments.
  size_t places_for_header() const {
    size_t place = 0;
    for (size_t titles = 0; place < rows_.size() && titles <= most_titles; ++place) titles += !is_comment(rows_[place]);
    return table_.is_json() ? 1 : place;
  }

  std::optional<size_t> header_place() const {
    if (asks_for_names()) return place_of_asked_names();
    if (table_.is_json()) return 0;
    if (options_.header == false) return {};
    const std::optional<size_t> known = options_.literal ? std::nullopt : place_of_known_names();
    if (known || !options_.header.has_value()) return known;
    for (size_t place = 0; place < places_for_header(); ++place) {
      if (filled_cells(rows_[place]) >= 2) return place;
    }
    throw Error("{}: there is no header with two columns", table_.name());
  }

  size_t place_of_asked_names() const {
    std::string likeliest;
    for (size_t place = 0; place < places_for_header(); ++place) {
      const Row& row = rows_[place];
      if (filled_cells(row) < 2) continue;
      if (asked_columns(&row)) return place;
      if (likeliest.empty()) likeliest = fmt::format("; line {} has {}", std::max<size_t>(row.line, 1), row.shown());
    }
    throw Error("{}: there is no header with the columns '{}' and '{}'{}", table_.name(), options_.columns[0],
                options_.columns[1], likeliest);
  }

  std::optional<size_t> place_of_known_names() const {
    std::optional<size_t> commented;  // "# source, target" is the header unless another follows
    for (size_t place = 0; place < places_for_header(); ++place) {
      const Row& row = rows_[place];
      if (!is_header(rows_, place)) continue;
      const auto could_be_pair = [&](const Row& above) {
        return !above.cells[0].starts_with("# ") && filled_cells(above) >= filled_cells(row);
      };
      const bool is_under_pairs = std::ranges::any_of(Sample(rows_).first(place), could_be_pair);
      if (!is_under_pairs && !is_comment(row)) return place;
      if (!is_under_pairs) commented = place;
      if (!is_under_pairs || commented || options_.header == true || (place > 1 && could_be_words(row))) continue;
      throw Error(
          "{}, line {}: {} looks like a header, but the rows above it look like pairs; name its columns with "
          "--columns, or add --no-header if it is a pair too",
          table_.name(), row.line, row.shown());
    }
    return commented;
  }

  /// Nothing if the header lacks one of them.
  std::optional<Columns> asked_columns(const Row* header) const {
    const auto folded = [](std::string_view name) { return nfc(lowercase(trim(name))); };
    Columns columns{};
    for (size_t side = 0; side < columns.size(); ++side) {
      const std::string& asked = options_.columns[side];
      if (const std::optional<size_t> number = column_number(asked)) {
        columns.at(side) = *number;
        continue;
      }
      const auto is_it = [&](const std::string& cell) { return folded(cell) == folded(asked); };
      const auto count = std::ranges::count_if(header->cells, is_it);
      if (count == 0) return {};
      if (count > 1) throw Error("{}: two columns are named '{}'; give its number", table_.name(), asked);
      columns.at(side) = std::ranges::find_if(header->cells, is_it) - header->cells.begin();
    }
    return columns;
  }

  const Rows& table_;
  const TableOptions& options_;
  std::vector<Row> rows_;
};

}  // namespace

Layout layout_of(const Rows& table, const TableOptions& options) {
  Layout layout = LayoutFinder(table, options).find();
  if (layout.columns[0] == layout.columns[1]) {
    throw Error("{}: the source and the target are both column {}", table.name(), layout.columns[0] + 1);
  }
  return layout;
}

}  // namespace reel::text
