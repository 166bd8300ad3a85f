#pragma once

#include <reel/core/error.h>
#include <reel/models/text/corpus.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/unicode.h>

#include <algorithm>
#include <utility>

namespace reel::text {

/// Whether so many pairs past a limit are stray ones, which training can do without: one, or up to 2% of all.
inline bool are_few(size_t dropped, size_t all) { return dropped <= 1 || 50 * dropped <= all; }

/// Counts the lines with one fault, for a single notice.
struct Tally {
  size_t count = 0;
  size_t first_line = 0;

  void add(size_t line) {
    if (count++ == 0) first_line = line;
  }

  void report(Corpus& corpus, const std::string& name, std::string_view what) const {
    if (count == 0) return;
    corpus.notices.push_back(
        fmt::format("{}: {} on {} line{}, first on line {}", name, what, count, count == 1 ? "" : "s", first_line));
  }
};

/// Keeps the usable pairs, and counts the others.
class Collector {
 public:
  /// `name` stands for the files in messages.
  explicit Collector(std::string name) : name_(std::move(name)) {}

  void add(size_t line, std::string_view source, std::string_view target) {
    if (std::max(source.size(), target.size()) > max_line_bytes) return add_too_long(line);
    const Pair pair{trim(source), trim(target)};
    if (pair.source.empty() != pair.target.empty()) one_sided_.add(line);
    if (!pair.source.empty() && !pair.target.empty()) corpus.push_back(pair);
  }

  /// Throws once such lines are the rule, so that a huge file of them is not read to its end.
  void add_too_long(size_t line) {
    constexpr size_t enough_to_judge = 10;
    too_long_.add(line);
    if (too_long_.count >= enough_to_judge && 4 * too_long_.count > line) refuse_long_lines();
  }

  Corpus finish(const std::string& where = "") {
    const size_t kept = corpus.size();
    if (too_long_.count > 0 && (kept == 0 || !are_few(too_long_.count, too_long_.count + kept))) refuse_long_lines();
    if (kept == 0) throw Error("{}: the corpus is empty: no line has both a source and a target{}", name_, where);
    one_sided_.report(corpus, name_, "dropped a pair with an empty side");
    too_long_.report(corpus, name_, fmt::format("dropped a pair of over {} bytes", max_line_bytes));
    return std::move(corpus);
  }

  Corpus corpus;

 private:
  [[noreturn]] void refuse_long_lines() const {
    throw Error("{}: too many lines are past the limit of {} bytes, first line {}; cut them into sentences", name_,
                max_line_bytes, too_long_.first_line);
  }

  std::string name_;
  Tally one_sided_, too_long_;
};

}  // namespace reel::text
