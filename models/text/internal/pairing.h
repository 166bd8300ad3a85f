#pragma once

#include <reel/core/error.h>
#include <reel/models/text/unicode.h>

namespace reel::text {

/// Tells whether two texts pair up line by line.
class Pairing {
 public:
  Pairing(const std::string& a_name, const std::string& b_name) : a_{a_name}, b_{b_name} {}

  /// The next line of each, or null for a text that is over.
  void add(const std::string* a, const std::string* b) {
    a_.add(a);
    b_.add(b);
    if (a_.last_text == b_.last_text) return;
    if (a && b_.last_text == a_.lines) a_.add_gap();
    if (b && a_.last_text == b_.lines) b_.add_gap();
  }

  void check_lengths() const {
    if (a_.last_text > b_.lines || b_.last_text > a_.lines) {
      throw Error("{} has {} lines but {} has {}; the files must pair up line by line", a_.name, a_.lines, b_.name,
                  b_.lines);
    }
  }

  /// Why the texts seem shifted against each other, or nothing. A blank line in one of them may stand for a missing
  /// translation. But a stray one in each shifts all that lies between, and so does a title in one and a blank last
  /// line in the other.
  std::string shift(bool may_have_title) const {
    const bool end_apart = a_.last_text != b_.last_text;
    if (a_.gaps > 0 && b_.gaps > 0 && (a_.gaps == b_.gaps || end_apart)) {
      return fmt::format(
          "line {} is blank in {} alone, and line {} in {} alone, so the lines between them may be "
          "shifted; remove the stray blank lines",
          a_.first_gap, a_.name, b_.first_gap, b_.name);
    }
    if (!end_apart || !may_have_title) return {};
    return fmt::format(
        "the text of {} ends at line {}, but that of {} at line {}, so its lines may be shifted; remove "
        "any title, and the blank lines at the end",
        a_.name, a_.last_text, b_.name, b_.last_text);
  }

 private:
  struct Text {
    std::string name;
    size_t lines = 0;
    size_t last_text = 0;  ///< the last line that was not blank
    size_t gaps = 0;       ///< blank lines where the other has text
    size_t first_gap = 0;

    void add(const std::string* line) {
      if (!line) return;
      ++lines;
      if (!trim(*line).empty()) last_text = lines;
    }

    void add_gap() {
      if (gaps++ == 0) first_gap = lines;
    }
  };

  Text a_, b_;
};

}  // namespace reel::text
