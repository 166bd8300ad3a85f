#pragma once

#include <reel/models/text/internal/line_reader.h>

#include <optional>

namespace reel::text {

/// How many rows may stand above a header.
inline constexpr size_t most_title_rows = 10;

struct Row {
  size_t line = 0;  ///< where it starts
  std::vector<std::string> cells;
  bool is_too_long = false;  ///< even to be cut into cells
  size_t lines = 1;
};

class CsvParser;

/// The rows of a TSV or CSV file that are not blank.
class Rows {
 public:
  /// Without a separator, the file's name and its first lines decide, as `read_table` describes.
  Rows(const std::string& path, char separator);
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  /// False at the end.
  bool next(Row& row);

  const std::string& name() const { return lines_.name(); }
  bool is_csv() const { return csv_ != nullptr; }

  /// The message for a row with too few cells.
  std::string too_narrow(const Row& row, size_t needed) const;

 private:
  bool next_or_blank(Row& row);

  LineReader lines_;
  char separator_;
  std::unique_ptr<CsvParser> csv_;
};

}  // namespace reel::text
