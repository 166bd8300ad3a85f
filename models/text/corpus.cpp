#include <reel/core/error.h>
#include <reel/models/text/corpus.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/unicode.h>

namespace reel::text {
namespace {

/// Counts the lines with one fault, for a single notice.
struct Tally {
  size_t count = 0;
  size_t first_line = 0;

  void add(size_t index) {
    if (count++ == 0) first_line = index + 1;
  }

  void report(Corpus& corpus, const std::string& name, std::string_view what) const {
    if (count == 0) return;
    corpus.notices.push_back(
        fmt::format("{}: {} on {} line{}, first on line {}", name, what, count, count == 1 ? "" : "s", first_line));
  }
};

/// `rows` has an entry for each line.
Corpus without_empty_sides(const std::vector<Pair>& rows, const std::string& name) {
  Corpus corpus;
  Tally one_sided;
  for (size_t i = 0; i < rows.size(); ++i) {
    Pair pair{trim(rows[i].source), trim(rows[i].target)};
    if (pair.source.empty() != pair.target.empty()) one_sided.add(i);
    if (!pair.source.empty() && !pair.target.empty()) corpus.pairs.push_back(std::move(pair));
  }
  if (corpus.pairs.empty()) throw Error("{}: the corpus is empty: no line has both a source and a target", name);
  one_sided.report(corpus, name, "dropped a pair with an empty side");
  return corpus;
}

}  // namespace

Corpus read_corpus(const std::string& source_path, const std::string& target_path) {
  std::vector<std::string> sources = read_lines(source_path), targets = read_lines(target_path);
  pair_up(sources, source_path, targets, target_path);
  std::vector<Pair> rows(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) rows[i] = {std::move(sources[i]), std::move(targets[i])};
  return without_empty_sides(rows, fmt::format("{} and {}", source_path, target_path));
}

Corpus read_corpus(const std::string& path) {
  const std::vector<std::string> lines = read_lines(path);
  std::vector<Pair> rows(lines.size());
  Tally wide;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    const size_t tab = line.find('\t');
    if (tab == std::string::npos) {
      if (trim(line).empty()) continue;
      throw Error("{}, line {}: there is no tab; each line must be a source, a tab and a target", path, i + 1);
    }
    const size_t end = std::min(line.find('\t', tab + 1), line.size());
    if (!trim(line.substr(end)).empty()) wide.add(i);
    rows[i] = {line.substr(0, tab), line.substr(tab + 1, end - tab - 1)};
  }
  Corpus corpus = without_empty_sides(rows, path);
  wide.report(corpus, path, "ignored the columns after the second");
  return corpus;
}

}  // namespace reel::text
