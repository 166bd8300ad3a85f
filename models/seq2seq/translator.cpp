#include <reel/models/seq2seq/internal/making.h>
#include <reel/models/seq2seq/internal/translating.h>

namespace reel::seq2seq {
namespace {

using Parts = Translator::Parts;

Parts checked_parts(Parts parts, bool is_to_train) {
  if (!parts.source || !parts.target) throw Error("Translator: it needs a source and a target tokenizer");
  if (!(parts.length_ratio > 0)) throw Error("Translator: length_ratio must be positive, not {}", parts.length_ratio);
  if (!is_to_train) return parts;
  const Made outline = make_outline(parts.config, parts.source->size(), parts.target->size());
  const bool has_table = outline.settings.get(shared_table_setting, false);
  if ((has_table || is_language_model(*outline.model)) && !have_same_tokens(*parts.source, *parts.target)) {
    throw Error("Translator: the model has one table, for two vocabularies{}",
                has_table ? "; set shared_table to false" : "");
  }
  return parts;
}

}  // namespace

Translator::Translator(Parts parts, uint64_t seed)
    : Translator(std::move(parts), ParameterStoreOptions{.seed = seed}) {}

Translator::Translator(Parts parts, const ParameterStoreOptions& store)
    : parts_(checked_parts(std::move(parts), store.initialize)), params_(store), encoding_(store.encoding) {
  Made made = make_model(params_.root(), parts_.config, parts_.source->size(), parts_.target->size());
  model_ = std::move(made.model);
  parts_.config.settings = made.settings;
  framing_ = std::make_shared<Framing>(parts_, *model_);
}

bool Translator::has_attention() const { return framing_->has_attention(*model_); }

Tensor Translator::loss(const Sequences& source, const Sequences& target, double label_smoothing) const {
  return model_->loss(source, target, label_smoothing);
}

std::vector<Translation> Translator::translate(const std::vector<std::string>& lines,
                                               const TranslateOptions& options) const {
  return best_of_each(n_best(lines, options));
}

std::vector<std::vector<Translation>> Translator::n_best(const std::vector<std::string>& lines,
                                                         const TranslateOptions& options) const {
  return translate_lines(*framing_, *model_, lines, options);
}

std::vector<Translation> Translator::score(const std::vector<text::Pair>& pairs,
                                           const TranslateOptions& options) const {
  return score_pairs(*framing_, *model_, pairs, options);
}

}  // namespace reel::seq2seq
