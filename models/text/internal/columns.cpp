#include <reel/models/text/internal/cells.h>
#include <reel/models/text/internal/column_names.h>
#include <reel/models/text/internal/columns.h>
#include <reel/models/text/internal/unicode.h>

#include <functional>
#include <set>

namespace reel::text {
namespace {

/// What is left of an id such as "doc12-s3", a hash or a link, without the parts that vary. Text has no such pattern.
std::optional<std::string> id_pattern(std::string cell) {
  constexpr size_t shortest_hash = 7;
  const bool is_hash =
      cell.size() >= shortest_hash && cell.find_first_not_of("0123456789abcdefABCDEF-") == std::string::npos;
  if (is_number(cell) || is_hash) return "";
  if (cell.find(' ') != std::string::npos) return {};
  if (cell.find("://") != std::string::npos) return "://";
  const size_t digits = std::erase_if(cell, [](char c) { return c >= '0' && c <= '9'; });
  const bool is_ascii = std::ranges::all_of(cell, [](unsigned char c) { return c < 0x80; });
  return digits > 0 && is_ascii ? std::optional(cell) : std::nullopt;
}

enum class Content {
  text,
  ids,     ///< or languages' codes, or nothing: never a side
  labels,  ///< a few values that repeat, or codes of no one pattern: perhaps a target, or the ids of documents
};

Content content_of(std::span<const Row> rows, size_t column) {
  std::set<std::string> cells;
  std::set<std::optional<std::string>> patterns;
  size_t filled = 0;
  for (const Row& row : rows) {
    const std::string cell = row.cell(column);
    if (cell.empty()) continue;
    ++filled;
    cells.insert(cell);
    patterns.insert(id_pattern(cell));
  }
  const auto names_language = [](const std::string& cell) { return !meaning_of(cell).language.empty(); };
  if (filled == 0 || (cells.size() < filled && std::ranges::all_of(cells, names_language))) return Content::ids;
  const bool are_codes = !patterns.contains(std::nullopt);
  if (are_codes && patterns.size() == 1 && 2 * cells.size() > filled) return Content::ids;
  const bool repeats = 4 * cells.size() <= filled || (cells.size() == 1 && filled > 2);
  return are_codes || repeats ? Content::labels : Content::text;
}

struct Column {
  size_t place;
  Content content;
  Meaning meaning{};
  bool is_named_id = false;  ///< which is Indonesian's code too
};

using ColumnList = std::vector<Column>;

/// Those that could hold a side. Under a header, they have a name.
ColumnList columns_of(const Row* header, std::span<const Row> data) {
  ColumnList columns;
  for (size_t place = 0; place < std::max<size_t>((header ? *header : data[0]).filled_width(), 2); ++place) {
    const std::string name = header ? header->cell(place) : "";
    if (!header || !name.empty()) {
      columns.push_back({place, content_of(data, place), meaning_of(name), lowercase(name) == "id"});
    }
  }
  return columns;
}

ColumnList only(ColumnList columns, const std::function<bool(const Column&)>& is_wanted) {
  std::erase_if(columns, std::not_fn(is_wanted));
  return columns;
}

ColumnList without_ids(const ColumnList& columns) {
  return only(columns, [](const Column& column) { return column.content != Content::ids; });
}

/// The source and the target, if one column is named as each. Otherwise none.
ColumnList named_as_sides(const ColumnList& columns) {
  const ColumnList sources =
      only(columns, [](const Column& column) { return column.meaning.side == Meaning::Side::source; });
  const ColumnList targets =
      only(columns, [](const Column& column) { return column.meaning.side == Meaning::Side::target; });
  return sources.size() == 1 && targets.size() == 1 ? ColumnList{sources[0], targets[0]} : ColumnList();
}

/// Those that the names leave for the sides, the source first.
ColumnList chosen_by_name(const ColumnList& all) {
  for (const ColumnList& sides : {named_as_sides(without_ids(all)), named_as_sides(all)}) {
    if (!sides.empty()) return sides;
  }
  ColumnList columns = all.size() > 2 ? without_ids(all) : all;
  if (columns.size() > 2) {
    const ColumnList known = only(columns, [](const Column& c) { return c.meaning.is_known() && !c.is_named_id; });
    if (known.size() >= 2) columns = known;
    if (known.empty()) columns = only(columns, [](const Column& column) { return !column.is_named_id; });
  }
  if (columns.size() != 2) return columns;
  const Meaning::Side first = columns[0].meaning.side;
  const Meaning::Side second = columns[1].meaning.side;
  if (first != second && (first == Meaning::Side::target || second == Meaning::Side::source)) {
    std::swap(columns[0], columns[1]);
  }
  return columns;
}

/// Whether a column that was left out could as well be a side, as where "source" says where a row came from.
bool has_rival(const Column& source, const Column& target, const ColumnList& all) {
  return std::ranges::any_of(all, [&](const Column& other) {
    const bool is_left_out = other.place != source.place && other.place != target.place;
    if (!is_left_out || other.content == Content::ids || (other.is_named_id && other.place == 0)) return false;
    const bool has_language = !other.meaning.language.empty();
    return has_language || source.place > target.place ||
           (source.content != Content::text && other.content == Content::text);
  });
}

std::optional<Columns> under_header(const ColumnList& all, bool was_stated) {
  const ColumnList chosen = chosen_by_name(all);
  if (chosen.size() > 2 && was_stated) return Columns{chosen[0].place, chosen[1].place};
  if (chosen.size() != 2 || has_rival(chosen[0], chosen[1], all)) return {};
  const auto holds_ids = [](const Column& column) { return column.is_named_id && column.content != Content::text; };
  if (holds_ids(chosen[0]) || holds_ids(chosen[1])) return {};
  return Columns{chosen[0].place, chosen[1].place};
}

std::optional<Columns> without_header(const ColumnList& all) {
  if (all.size() == 2) return Columns{0, 1};
  const ColumnList left = without_ids(all);
  if (left.size() < 2 || left[0].content != Content::text) return {};
  if (left.size() == 2 && left[0].place > 0) return Columns{left[0].place, left[1].place};  // after ids
  // Further columns may be credits or notes. But labels may be the ids of documents, and the text after them the
  // target.
  const bool has_later_text = left.size() > 2 && left[2].content == Content::text;
  if (left[1].place != 1 || (left[1].content != Content::text && has_later_text)) return {};
  return Columns{0, 1};
}

}  // namespace

bool names_ids(const Row& row, std::span<const Row> below) {
  if (below.empty() || id_pattern(row.cell(0))) return false;
  return lowercase(row.cell(0)) == "id" || (id_pattern(below[0].cell(0)) && content_of(below, 0) == Content::ids);
}

std::optional<Columns> choose_columns(const Row* header, std::span<const Row> data, const TableOptions& options) {
  const ColumnList all = columns_of(header, data);
  if (all.size() < 2) return {};
  if (options.literal) return Columns{all[0].place, all[1].place};
  return header ? under_header(all, options.header == true) : without_header(all);
}

}  // namespace reel::text
