#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Only LF ends a line. CRs before it, and a byte order mark before the first line, are dropped. Text that is not UTF-8
// is an error that names the line.
namespace reel::text {

/// Cuts bytes into lines as they arrive.
class LineSplitter {
 public:
  /// `name` stands for the text in messages.
  explicit LineSplitter(std::string name) : name_(std::move(name)) {}

  /// The lines that these bytes complete.
  std::vector<std::string> feed(std::string_view bytes);

  /// The last line, if it lacks its LF.
  std::vector<std::string> finish();

 private:
  std::string take_line();

  std::string name_;
  std::string pending_;
  int64_t count_ = 0;
};

std::vector<std::string> split_lines(std::string_view bytes, const std::string& name);
std::vector<std::string> read_lines(const std::string& path);

/// Throws unless two texts have as many lines. Blank lines after the end of the shorter shift nothing, and are dropped.
void pair_up(std::vector<std::string>& a, const std::string& a_name, std::vector<std::string>& b,
             const std::string& b_name);

}  // namespace reel::text
