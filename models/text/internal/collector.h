#pragma once

#include <reel/core/error.h>
#include <reel/models/text/corpus.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/unicode.h>

#include <algorithm>
#include <utility>

namespace reel::text {

/// Counts the lines with one fault, for a single notice.
struct Tally {
  size_t count = 0;
  size_t first_line = 0, last_line = 0;

  void add(size_t line) {
    if (std::exchange(last_line, line) != line && count++ == 0) first_line = line;
  }

  void report(Corpus& corpus, const std::string& name, std::string_view what) const {
    if (count == 0) return;
    corpus.notices.push_back(
        fmt::format("{}: {} on {} line{}, first on line {}", name, what, count, count == 1 ? "" : "s", first_line));
  }
};

/// Keeps the usable pairs, and counts the others.
struct Collector {
  Corpus corpus;
  Tally one_sided, too_long;

  void add(size_t line, std::string_view source, std::string_view target) {
    if (std::max(source.size(), target.size()) > max_line_bytes) return too_long.add(line);
    const Pair pair{trim(source), trim(target)};
    if (pair.source.empty() != pair.target.empty()) one_sided.add(line);
    if (!pair.source.empty() && !pair.target.empty()) corpus.push_back(pair);
  }

  Corpus finish(const std::string& name, const std::string& where = "") {
    const std::string over = fmt::format("over {} bytes", max_line_bytes);
    if (corpus.size() == 0 && too_long.count > 0)
      throw Error("{}: the corpus is empty, but for lines of {}", name, over);
    if (corpus.size() == 0)
      throw Error("{}: the corpus is empty: no line has both a source and a target{}", name, where);
    one_sided.report(corpus, name, "dropped a pair with an empty side");
    too_long.report(corpus, name, "dropped a pair of " + over);
    return std::move(corpus);
  }
};

}  // namespace reel::text
