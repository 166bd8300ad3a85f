#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Only LF ends a line. CRs before it, and a byte order mark before the first line, are dropped. Text that is not UTF-8
// is an error that names the line.
namespace reel::text {

/// The longest line that a corpus keeps, and that translation reads whole.
inline constexpr size_t max_line_bytes = 65536;

/// Cuts bytes into lines as they arrive.
class LineSplitter {
 public:
  using Sink = std::function<void(std::string)>;

  /// `name` stands for the text in messages. A line of more than `most` bytes comes out cut, but still of more.
  explicit LineSplitter(std::string name, size_t most = SIZE_MAX / 2) : name_(std::move(name)), most_(most) {}

  /// Gives `sink` the lines that these bytes complete.
  void feed(std::string_view bytes, const Sink& sink);

  /// Gives it the last line, if that lacks its LF.
  void finish(const Sink& sink);

 private:
  void append(std::string_view bytes);
  std::string take_line();

  std::string name_;
  size_t most_;
  std::string pending_;
  int64_t count_ = 0;
};

std::vector<std::string> split_lines(std::string_view bytes, const std::string& name);

/// Of a file or a pipe, plain or gzipped. "-" is standard input.
std::vector<std::string> read_lines(const std::string& path);

/// Throws unless two texts have as many lines. Blank lines after the end of the shorter shift nothing, and are dropped.
void pair_up(std::vector<std::string>& a, const std::string& a_name, std::vector<std::string>& b,
             const std::string& b_name);

}  // namespace reel::text
