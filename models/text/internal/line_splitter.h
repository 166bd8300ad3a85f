#pragma once

#include <deque>
#include <string>
#include <string_view>

namespace reel::text {

/// Cuts bytes into lines as they arrive, by the rules in lines.h.
class LineSplitter {
 public:
  /// A line of more than `most_bytes` comes out at once: cut short, but still of more.
  explicit LineSplitter(size_t most_bytes, bool keeps_later_marks = false)
      : most_bytes_(most_bytes), keeps_later_marks_(keeps_later_marks) {}

  void feed(std::string_view bytes);

  /// The text is over, so a last line needs no end.
  void finish();

  std::deque<std::string> lines;  ///< the complete ones, for the caller to take

 private:
  enum class Ends { unknown, lf, cr };

  void choose_ends();
  void split(std::string_view bytes);
  void append(std::string_view bytes);
  void end_line();

  size_t most_bytes_;
  bool keeps_later_marks_;
  bool has_begun_ = false;
  Ends ends_ = Ends::unknown;
  std::string pending_;
  bool is_past_limit_ = false;
  bool follows_cr_ = false;
};

}  // namespace reel::text
