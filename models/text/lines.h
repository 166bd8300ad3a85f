#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// LF or CRLF ends a line. So does CR alone, in a text whose first 64 KiB have no LF. Byte order marks are
// dropped wherever they stand, since `cat` and `paste` carry them into a text.
namespace reel::text {

/// The longest side of a pair that a corpus keeps.
inline constexpr size_t max_line_bytes = 65536;

/// Why a line is not text, or nothing if it is.
std::string_view fault_in(std::string_view line);

/// Reads a file or a pipe once, plain or gzipped, and holds little of it. "-" is standard input. Another format, such
/// as UTF-16 or xz, is an error that names it.
class LineReader {
 public:
  /// A line of more than `most_bytes` is cut, but stays longer than that, so that a caller can tell. `literal` keeps
  /// any byte order mark but the first.
  explicit LineReader(const std::string& path, size_t most_bytes = SIZE_MAX / 2, bool literal = false);
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader();

  /// False at the end. A line that is not text is an error that names it.
  bool next(std::string& line);

  /// The same, without that check.
  bool next_unchecked(std::string& line);

  /// Whether the next line has arrived.
  bool is_ready() const;

  const std::string& name() const;
  size_t line_number() const { return line_number_; }  ///< of the last that it gave

 private:
  struct Stream;

  std::unique_ptr<Stream> stream_;
  size_t line_number_ = 0;
  bool has_cr_in_first_line_ = false;
};

/// `name` stands for the text in messages.
std::vector<std::string> split_lines(std::string_view bytes, const std::string& name);

/// All that a `LineReader` gives.
std::vector<std::string> read_lines(const std::string& path);

/// Throws unless two texts pair up line by line: if one has more lines, or blank lines seem to have shifted one against
/// the other. Blank lines after the end of the shorter shift nothing, and are dropped.
void pair_up(std::vector<std::string>& a, const std::string& a_name, std::vector<std::string>& b,
             const std::string& b_name);

}  // namespace reel::text
