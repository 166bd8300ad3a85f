#include <reel/models/seq2seq/translator.h>
#include <reel/models/text/unicode.h>
#include <reel/ops/slice.h>

#include <algorithm>

namespace reel::seq2seq {
namespace {

Translator::Parts with_vocabulary_sizes(Translator::Parts parts) {
  if (!parts.source || !parts.target) throw Error("Translator: it needs a source and a target tokenizer");
  if (!(parts.length_ratio > 0)) throw Error("Translator: length_ratio must be positive, not {}", parts.length_ratio);
  parts.config.source_vocab = parts.source->size();
  parts.config.target_vocab = parts.target->size();
  return parts;
}

}  // namespace

Translator::Translator(Parts parts, uint64_t seed)
    : parts_(with_vocabulary_sizes(std::move(parts))), params_({.seed = seed}), model_(params_.root(), parts_.config) {}

std::vector<Translation> Translator::translate(const std::vector<std::string>& lines,
                                               const TranslateOptions& options) const {
  std::vector<Translation> translations(lines.size());
  std::vector<Translation*> pending;
  std::vector<int64_t> lengths;
  for (size_t i = 0; i < lines.size(); ++i) {
    std::vector<int64_t> ids = parts_.source->encode(text::trim(lines[i]));
    if (ids.empty()) continue;
    translations[i].cut = std::ssize(ids) > max_tokens;
    ids.resize(std::min(std::ssize(ids), max_tokens));
    ids.push_back(text::end_id);
    lengths.push_back(std::ssize(ids));
    translations[i].source = std::move(ids);
    pending.push_back(&translations[i]);
  }

  const search::BeamOptions search{
      options.beam, text::start_id, text::end_id, {text::pad_id, text::start_id}, options.attention};
  for (const std::vector<int64_t>& batch : optim::batches_by_length(lengths, options.batch)) {
    std::vector<std::vector<int64_t>> sources;
    std::vector<int64_t> limits;
    for (int64_t i : batch) {
      sources.push_back(pending[i]->source);
      const double limit = parts_.length_ratio * static_cast<double>(lengths[i]) + 10;
      limits.push_back(static_cast<int64_t>(std::min<double>(limit, max_tokens + 1)));
    }
    std::vector<search::Hypothesis> best = search::beam_search(model_, optim::pad_sequences(sources), limits, search);
    for (size_t k = 0; k < batch.size(); ++k) {
      Translation& translation = *pending[batch[k]];
      translation.text = parts_.target->decode(best[k].ids);
      std::ranges::replace_if(
          translation.text, [](char c) { return c == '\n' || c == '\r' || c == '\0'; }, ' ');
      translation.score = best[k].score;
      translation.target = std::move(best[k].ids);
      if (best[k].attention.defined()) translation.attention = slice(best[k].attention, 1, 0, lengths[batch[k]]);
    }
  }
  return translations;
}

}  // namespace reel::seq2seq
