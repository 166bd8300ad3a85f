#include <reel/models/seq2seq/internal/corpus_checks.h>
#include <reel/models/text/internal/collector.h>
#include <reel/models/text/internal/column_names.h>
#include <reel/models/text/internal/unicode.h>

namespace reel::seq2seq {
namespace {

/// In percent of a side's tokens. A model of words is trained to copy those that it lacks, and so can do with fewer.
constexpr int64_t most_unknown = 1;
constexpr int64_t most_unknown_words = 20;

constexpr size_t shown_bytes = 60;

bool name_one_thing(const std::string& a, const std::string& b) {
  const std::string language = text::meaning_of(a).language;
  return text::lowercase(a) == text::lowercase(b) || (!language.empty() && language == text::meaning_of(b).language);
}

}  // namespace

void check_same_direction(const text::Corpus& pairs, const text::Corpus& dev) {
  const std::vector<std::string>&ours = pairs.column_names, &theirs = dev.column_names;
  if (ours.size() != 2 || theirs.size() != 2 || name_one_thing(ours[0], theirs[0])) return;
  if (!name_one_thing(ours[0], theirs[1]) && !name_one_thing(ours[1], theirs[0])) return;
  throw Error("the training pairs go from '{}' to '{}', but the dev pairs from '{}' to '{}'; name both with --columns",
              ours[0], ours[1], theirs[0], theirs[1]);
}

void check_dropped(const Examples& examples, const Subset& pairs, const char* name, const Framing& framing,
                   const TrainOptions& options) {
  const int64_t dropped = pairs.size() - examples.size();
  if (dropped == 0) return;
  const std::string limit = framing.continues ? fmt::format("{} tokens together", framing.limits.positions)
                                              : fmt::format("{} tokens on a side", framing.most_source_tokens());
  if (examples.size() == 0) throw Error("every {} pair has more than {}", name, limit);
  const std::string which =
      fmt::format("{} of the {} {} pairs, for more than {}; the first starts '{}'", dropped, pairs.size(), name, limit,
                  text::head(pairs[examples.first_dropped].source, shown_bytes));
  if (!options.drop_long && !text::are_few(dropped, pairs.size())) {
    throw Error("it would drop {}. Cut them into sentences, or add --drop-long", which);
  }
  options.on_notice("dropped " + which);
}

void check_coverage(const Examples& examples, const Subset& pairs, const char* name, const Translator::Parts& parts,
                    const TrainOptions& options) {
  for (const bool is_source : {true, false}) {
    const Examples::Coverage& coverage = is_source ? examples.sources : examples.targets;
    if (100 * coverage.unknown <= most_unknown * coverage.tokens) continue;
    const int64_t percent = 100 * coverage.unknown / coverage.tokens;
    const text::Pair pair = pairs[coverage.first_unknown];
    const std::string finding =
        fmt::format("{}% of the tokens of the {} {} are outside the model's vocabulary, first in '{}'", percent, name,
                    is_source ? "sources" : "targets", text::head(is_source ? pair.source : pair.target, shown_bytes));
    const bool has_words = (is_source ? parts.source : parts.target)->rules().kind == text::Tokens::word;
    if (!options.init_from.empty() && !options.allow_unknown && (!has_words || percent >= most_unknown_words)) {
      throw Error("{}. Start from a model that has this text's letters, or from none; or add --allow-unknown", finding);
    }
    options.on_notice(finding);
  }
}

}  // namespace reel::seq2seq
