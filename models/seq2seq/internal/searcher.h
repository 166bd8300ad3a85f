#pragma once

#include <reel/models/seq2seq/internal/sources.h>

namespace reel::seq2seq {

/// One source to decode.
struct Job {
  const Source* source;
  uint64_t seed = 0;                 ///< of its sample
  std::string target{};              ///< to score
  int64_t max_length = 0;            ///< of its output, the end token included
  std::vector<Translation> found{};  ///< best first
};

/// Runs a model on sources, in batches of like lengths that take a bounded amount of memory.
class Searcher {
 public:
  /// It keeps references to all three.
  Searcher(const Translator::Parts& parts, const detail::Model& model, const TranslateOptions& options);

  /// Gives each job its `n_best` outputs, or one sample.
  void translate(std::vector<Job>& jobs) const;

  /// Gives each job its target, with the scores.
  void score(std::vector<Job>& jobs) const;

 private:
  using Jobs = std::vector<Job*>;

  std::vector<Jobs> batches_of(const Jobs& jobs, int64_t rows_per_job) const;
  search::Request request_for(const Jobs& batch) const;
  optim::Sequences sources_of(const Jobs& batch) const;
  bool copies_by_attention() const;
  bool may_write_unknown() const;
  void translate_batch(const Jobs& batch) const;
  Translation in_words(const search::Hypothesis& found, const Source& source) const;
  void guess_letters(Translation& translation, const Source& source) const;

  const Translator::Parts& parts_;
  const detail::Model& model_;
  const TranslateOptions& options_;
};

}  // namespace reel::seq2seq
