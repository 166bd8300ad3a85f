#pragma once

#include <string>
#include <vector>

namespace reel::text {

struct Pair {
  std::string source;
  std::string target;

  bool operator==(const Pair&) const = default;
};

/// Each side is trimmed, and a pair with an empty side is left out. Having no pair at all is an error.
struct Corpus {
  std::vector<Pair> pairs;
  std::vector<std::string> notices;  ///< what was left out, for the user to read
};

/// Two files that pair up line by line.
Corpus read_corpus(const std::string& source_path, const std::string& target_path);

/// A source, a tab and a target on each line. Quotes are text, blank rows are skipped, and further columns are ignored.
Corpus read_corpus(const std::string& path);

}  // namespace reel::text
