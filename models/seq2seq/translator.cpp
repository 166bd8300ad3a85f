#include <reel/models/seq2seq/internal/config.h>
#include <reel/models/seq2seq/internal/joining.h>
#include <reel/models/seq2seq/internal/searcher.h>

namespace reel::seq2seq {
namespace {

using Parts = Translator::Parts;

Parts with_vocabulary_sizes(Parts parts, bool is_to_train) {
  if (!parts.source || !parts.target) throw Error("Translator: it needs a source and a target tokenizer");
  if (!(parts.length_ratio > 0)) throw Error("Translator: length_ratio must be positive, not {}", parts.length_ratio);
  parts.config = with_vocabularies(parts.config, parts.source->size(), parts.target->size());
  if (!is_to_train) return parts;
  check_size(parts.config);
  const auto* transformer = get_if<TransformerConfig>(&parts.config);
  if (transformer && transformer->shared_table && !have_same_tokens(*parts.source, *parts.target)) {
    throw Error("Translator: two vocabularies cannot have a shared table; set shared_table to false");
  }
  return parts;
}

Translation failed(const std::string& error) { return {.text = {}, .error = error}; }

void name_unknown(const Source& source, Translation& translation) {
  for (const Unknown& unknown : source.readable.unknown) translation.unknown.push_back(unknown.text);
}

/// Takes the outputs of a source's jobs, which start at `job`. A sentence in a foreign script has none, and is copied.
std::vector<Translation> take_outputs(const Source& source, std::vector<Job>::iterator& job,
                                      std::vector<Job>::iterator end) {
  std::vector<Translation> list;
  for (; job != end && job->source == &source; ++job) std::ranges::move(job->found, std::back_inserter(list));
  if (list.empty()) list.push_back({source.readable.is_foreign ? source.given : ""});
  for (Translation& translation : list) name_unknown(source, translation);
  return list;
}

}  // namespace

Translator::Translator(Parts parts, uint64_t seed)
    : Translator(std::move(parts), ParameterStoreOptions{.seed = seed}) {}

Translator::Translator(Parts parts, const ParameterStoreOptions& store)
    : parts_(with_vocabulary_sizes(std::move(parts), store.initialize)),
      params_(store),
      model_(make_model(params_.root(), parts_.config)) {}

bool Translator::has_attention() const { return attends(parts_.config); }

Tensor Translator::loss(const optim::Sequences& source, const optim::Sequences& target, double label_smoothing) const {
  return std::visit([&](const auto& model) { return model.loss(source, target, label_smoothing); }, model_);
}

std::vector<Translation> Translator::translate(const std::vector<std::string>& lines,
                                               const TranslateOptions& options) const {
  std::vector<Translation> best;
  for (std::vector<Translation>& list : n_best(lines, options)) best.push_back(std::move(list[0]));
  return best;
}

std::vector<std::vector<Translation>> Translator::n_best(const std::vector<std::string>& lines,
                                                         const TranslateOptions& options) const {
  const Searcher searcher(parts_, model_, options);
  const int64_t count = std::max<int64_t>(options.search.n_best, 1);
  std::vector<ReadLine> read(lines.size());
  std::vector<Job> jobs;
  for (size_t i = 0; i < lines.size(); ++i) {
    read[i] = read_line(lines[i], parts_, options);
    Generator seeds(Generator(options.seed)() + options.first_line + i);
    for (const Source& source : read[i].sources) {
      if (source.readable.is_foreign) continue;
      for (int64_t k = options.sample ? count : 1; k > 0; --k) jobs.push_back({&source, seeds()});
    }
  }
  searcher.translate(jobs);

  std::vector<std::vector<Translation>> lists;
  auto job = jobs.begin();
  for (const ReadLine& line : read) {
    std::vector<std::vector<Translation>> of_sentences;
    for (const Source& source : line.sources) {
      of_sentences.push_back(take_outputs(source, job, jobs.end()));
      if (line.sources.size() == 1) continue;
      for (Translation& translation : of_sentences.back()) translation.source = source.given;
    }
    if (of_sentences.empty()) {
      lists.push_back({failed(line.error)});  // or blank, with no error
    } else if (of_sentences.size() == 1) {
      lists.push_back(std::move(of_sentences[0]));
    } else {
      lists.push_back(options.sample ? join_in_turn(of_sentences, count) : join_best(of_sentences, count));
    }
  }
  return lists;
}

std::vector<Translation> Translator::score(const std::vector<text::Pair>& pairs,
                                           const TranslateOptions& options) const {
  const Searcher searcher(parts_, model_, options);
  std::vector<ReadLine> read(pairs.size());
  std::vector<Job> jobs;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const std::string fault = fault_of_whole(pairs[i].target, *parts_.target);
    read[i] =
        fault.empty() ? read_whole_line(pairs[i].source, parts_, options) : ReadLine{.error = "its target: " + fault};
    for (const Source& source : read[i].sources)
      jobs.push_back({.source = &source, .target = text::trim(pairs[i].target)});
  }
  searcher.score(jobs);

  std::vector<Translation> scored;
  scored.reserve(read.size());
  auto job = jobs.begin();
  for (const ReadLine& line : read) {
    scored.push_back(line.sources.empty() ? failed(line.error) : take_outputs(line.sources[0], job, jobs.end())[0]);
  }
  return scored;
}

}  // namespace reel::seq2seq
