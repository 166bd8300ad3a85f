#include <reel/models/text/internal/collector.h>
#include <reel/models/text/internal/column_names.h>
#include <reel/models/text/internal/pairing.h>
#include <reel/models/text/internal/rows.h>
#include <reel/models/text/internal/spool.h>

namespace reel::text {
namespace {

bool is_named_table(const std::string& path) {
  return is_named(path, ".tsv") || is_named(path, ".csv") || is_named(path, ".jsonl");
}

/// Refuses tables that were given for a source and a target file.
class TableGuard {
 public:
  TableGuard(std::string source_path, std::string target_path)
      : source_path_(std::move(source_path)), target_path_(std::move(target_path)) {}

  void add(const std::string& source, const std::string& target) {
    if (sources_.size() == lines_to_look_at) return;
    sources_.push_back(source);
    targets_.push_back(target);
    if (sources_.size() == lines_to_look_at) check();
  }

  void check() const {
    const bool is_source_table = looks_like_table(source_path_, sources_);
    const bool is_target_table = looks_like_table(target_path_, targets_);
    const bool is_one_named_so =
        (is_source_table && is_named_table(source_path_)) || (is_target_table && is_named_table(target_path_));
    if (!is_one_named_so && !(is_source_table && is_target_table)) return;
    throw Error(
        "two files are the sources and their targets, but of {} and {}, one or both look like tables; join tables into "
        "one file, or add --literal if these do pair up line by line",
        source_path_, target_path_);
  }

 private:
  static constexpr size_t lines_to_look_at = 50;

  std::string source_path_, target_path_;
  std::vector<std::string> sources_, targets_;
};

}  // namespace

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
  Pair pair = with_line_breaks(i);
  std::ranges::replace(pair.source, '\n', ' ');
  std::ranges::replace(pair.target, '\n', ' ');
  return pair;
}

Pair Corpus::with_line_breaks(int64_t i) const {
  const std::string entry = (*spool_)[i];
  const size_t middle = entry.find('\xFF');
  return {entry.substr(0, middle), entry.substr(middle + 1)};
}

Corpus read_aligned(const std::string& source_path, const std::string& target_path, const AlignedOptions& options) {
  if (source_path == "-" && target_path == "-") throw Error("standard input cannot be both the source and the target");
  LineReader sources(source_path, max_line_bytes, options.literal),
      targets(target_path, max_line_bytes, options.literal);
  const std::string both = fmt::format("{} and {}", sources.name(), targets.name());
  Collector collector(both);
  Pairing pairing(sources.name(), targets.name());
  TableGuard guard(sources.name(), targets.name());
  for (;;) {
    std::string source, target;
    const bool has_source = sources.next(source);
    const bool has_target = targets.next(target);
    if (!has_source && !has_target) break;
    pairing.add(has_source ? &source : nullptr, has_target ? &target : nullptr);
    if (!has_source || !has_target) continue;
    if (!options.literal) guard.add(source, target);
    if (!options.literal && sources.line_number() == 1 && are_known_names({source, target})) {
      collector.corpus.notices.push_back(fmt::format("{}: line 1, '{}' and '{}', is a header", both, source, target));
    } else {
      collector.add(sources.line_number(), source, target);
    }
  }
  if (!options.literal) guard.check();
  pairing.check_lengths();
  if (const std::string shift = pairing.shift(true); !shift.empty() && !options.literal) {
    throw Error("{}, or add --literal if they stand for missing translations", shift);
  }
  return collector.finish();
}

}  // namespace reel::text
