#pragma once

#include <reel/models/text/internal/collector.h>
#include <reel/models/text/internal/spool.h>

#include <optional>

namespace reel::text {

/// A table's layout is worked out from so many of its first rows.
inline constexpr size_t rows_to_look_at = 200;

struct Row {
  size_t line = 0;  ///< where it starts
  std::vector<std::string> cells;

  /// Trimmed, or empty if it has none there.
  std::string cell(size_t column) const { return column < cells.size() ? trim(cells[column]) : ""; }

  /// Without its empty cells at the end.
  size_t filled_width() const;

  /// Its start, for a message.
  std::string shown() const;
};

/// The rows of a file of TSV, CSV or JSON Lines. The file is read once and kept, since all of it decides what its
/// quotes mean.
class Rows {
 public:
  /// `collector` is told of the lines that are too long to be rows.
  Rows(LineReader& reader, const TableOptions& options, Collector& collector);

  /// The longest line that is cut into cells. Other columns may be far longer than a side.
  static constexpr size_t max_bytes = 16 * max_line_bytes;

  /// The first rows, read leniently, since a title follows no rules. Those of JSON Lines start with the fields' names.
  std::vector<Row> sample() const;

  /// Goes to a line, counted from 1. Unless the options forbid it, the rest of a TSV file shows whether it is quoted.
  void start_at(size_t line);

  /// The next row that is not blank. False at the end.
  bool next(Row& row);

  const std::string& name() const { return name_; }
  bool is_json() const { return !fields_.empty(); }
  bool is_quoted() const { return is_quoted_; }
  std::string_view separator_name() const;

 private:
  std::string line_at(size_t index) const;
  std::string record_at(size_t& index) const;
  Row lenient_row(size_t& index, char separator) const;
  Row json_row(size_t index) const;
  std::vector<std::string> first_lines() const;
  double fit_of(char separator) const;
  void choose_format();
  bool is_tsv_quoted() const;

  std::string name_;
  Spool lines_;
  size_t next_ = 0;  // the index of a line
  char separator_;
  bool is_quoted_ = false;
  bool is_literal_;
  bool has_triple_bars_ = false;
  std::vector<std::string> fields_;  // of JSON Lines
};

/// Whether a file's name has this ending, in any letter case, and gzipped or not.
bool is_named(const std::string& path, std::string_view ending);

}  // namespace reel::text
