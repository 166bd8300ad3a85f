#include <reel/models/text/internal/collector.h>
#include <reel/models/text/internal/line_reader.h>
#include <reel/models/text/internal/spool.h>

namespace reel::text {

Corpus::Corpus(const std::vector<Pair>& pairs) : spool_(std::make_unique<Spool>()) {
  for (const Pair& pair : pairs) push_back(pair);
}

Corpus::Corpus(Corpus&&) noexcept = default;
Corpus& Corpus::operator=(Corpus&&) noexcept = default;
Corpus::~Corpus() = default;

int64_t Corpus::size() const { return spool_->size(); }

/// An entry is the source, a byte that UTF-8 never has, and the target.
void Corpus::push_back(const Pair& pair) { spool_->push_back(nfc(pair.source) + '\xFF' + nfc(pair.target)); }

Pair Corpus::operator[](int64_t i) const {
  const std::string entry = (*spool_)[i];
  const size_t middle = entry.find('\xFF');
  return {entry.substr(0, middle), entry.substr(middle + 1)};
}

Corpus read_aligned(const std::string& source_path, const std::string& target_path) {
  if (source_path == "-" && target_path == "-") throw Error("standard input cannot be both the source and the target");
  LineReader sources(source_path), targets(target_path);
  Collector collector;
  bool is_paired = true;
  size_t with_tabs = 0;
  for (;;) {
    std::string source, target;
    const bool has_source = sources.next(source), has_target = targets.next(target);
    if (!has_source && !has_target) break;
    if (has_source && has_target) {
      collector.add(sources.line_number(), source, target);
      with_tabs += source.find('\t') != std::string::npos && target.find('\t') != std::string::npos;
    } else if (!trim(source + target).empty()) {
      is_paired = false;
    }
  }
  if (!is_paired) throw unpaired(sources.name(), sources.line_number(), targets.name(), targets.line_number());
  const std::string both = fmt::format("{} and {}", sources.name(), targets.name());
  Corpus corpus = collector.finish(both);
  if (2 * with_tabs > sources.line_number()) {
    corpus.notices.push_back(
        both + ": read as the sources and their targets, though both look like tables; join tables into one file");
  }
  return corpus;
}

}  // namespace reel::text
