#include <reel/models/seq2seq/internal/joining.h>
#include <reel/models/seq2seq/internal/making.h>
#include <reel/models/seq2seq/internal/searcher.h>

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
  std::vector<Translation> best;
  for (std::vector<Translation>& list : n_best(lines, options)) best.push_back(std::move(list[0]));
  return best;
}

std::vector<std::vector<Translation>> Translator::n_best(const std::vector<std::string>& lines,
                                                         const TranslateOptions& options) const {
  const Searcher searcher(*framing_, *model_, options);
  const int64_t count = std::max<int64_t>(options.search.n_best, 1);
  std::vector<ReadLine> read(lines.size());
  std::vector<Job> jobs;
  for (size_t i = 0; i < lines.size(); ++i) {
    read[i] = read_line(lines[i], *framing_, options);
    Generator seeds(Generator(options.seed)() + options.first_line + i);
    for (const Source& source : read[i].sources) {
      if (source.readable.is_foreign) continue;
      const bool starts_line = &source == read[i].sources.data();
      for (int64_t k = searcher.samples() ? count : 1; k > 0; --k) jobs.push_back({&source, seeds(), starts_line});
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
      lists.push_back(searcher.samples() ? join_in_turn(of_sentences, count) : join_best(of_sentences, count));
    }
  }
  return lists;
}

std::vector<Translation> Translator::score(const std::vector<text::Pair>& pairs,
                                           const TranslateOptions& options) const {
  const Searcher searcher(*framing_, *model_, options);
  std::vector<ReadLine> read(pairs.size());
  std::vector<Job> jobs;
  for (size_t i = 0; i < pairs.size(); ++i) {
    read[i] = read_whole_line(pairs[i].source, *framing_, options);
    if (read[i].sources.empty()) continue;
    Job job{.source = read[i].sources.data(), .target = pairs[i].target};
    const std::string fault = searcher.encode_target(job);
    if (fault.empty()) {
      jobs.push_back(std::move(job));
    } else {
      read[i] = {.error = "its target: " + fault};
    }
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
