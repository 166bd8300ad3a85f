#include <reel/models/seq2seq/internal/joining.h>
#include <reel/models/seq2seq/internal/searcher.h>
#include <reel/models/seq2seq/internal/translating.h>

namespace reel::seq2seq {
namespace {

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

std::vector<Translation> best_of_each(std::vector<std::vector<Translation>> lists) {
  std::vector<Translation> best;
  best.reserve(lists.size());
  for (std::vector<Translation>& list : lists) best.push_back(std::move(list[0]));
  return best;
}

std::vector<std::vector<Translation>> translate_lines(const Framing& framing, const Model& model,
                                                      const std::vector<std::string>& lines,
                                                      const TranslateOptions& options) {
  const Searcher searcher(framing, model, options);
  const int64_t count = std::max<int64_t>(options.search.n_best, 1);
  std::vector<ReadLine> read(lines.size());
  std::vector<Job> jobs;
  for (size_t i = 0; i < lines.size(); ++i) {
    read[i] = read_line(lines[i], framing, options);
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

std::vector<Translation> score_pairs(const Framing& framing, const Model& model, const std::vector<text::Pair>& pairs,
                                     const TranslateOptions& options) {
  const Searcher searcher(framing, model, options);
  std::vector<ReadLine> read(pairs.size());
  std::vector<Job> jobs;
  for (size_t i = 0; i < pairs.size(); ++i) {
    read[i] = read_whole_line(pairs[i].source, framing, options);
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
