#pragma once

#include <reel/core/error.h>
#include <reel/models/text/lines.h>

#include <deque>
#include <memory>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace reel::text {

/// Reads a file or a pipe once, plain or gzipped, and holds little of it. "-" is standard input.
class LineReader {
 public:
  explicit LineReader(const std::string& path, size_t most_bytes = max_line_bytes);

  /// False at the end.
  bool next(std::string& line);

  /// Up to `count` of the lines that `next` will give.
  std::vector<std::string> peek(size_t count);

  const std::string& name() const { return name_; }
  size_t line_number() const { return line_number_; }  ///< of the last that `next` gave

 private:
  void fill(size_t count);

  std::string name_;
  LineSplitter splitter_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;  // null after its end
  std::deque<std::string> lines_;
  size_t line_number_ = 0;
  bool has_lone_cr_ = false;
};

inline Error ends_in_cr(const std::string& name) {
  return Error("{}: its lines end in CR alone; save it with LF or CRLF line ends", name);
}

inline Error unpaired(const std::string& a, size_t a_lines, const std::string& b, size_t b_lines) {
  return Error("{} has {} lines but {} has {}; the files must pair up line by line", a, a_lines, b, b_lines);
}

}  // namespace reel::text
