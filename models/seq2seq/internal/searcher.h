#pragma once

#include <reel/models/seq2seq/internal/sources.h>

namespace reel::seq2seq {

/// One source to decode.
struct Job {
  const Source* source;
  uint64_t seed = 0;                 ///< of its sample
  bool starts_line = false;          ///< and so gets the target prefix
  std::string target{};              ///< to score
  Ids target_ids{};                  ///< framed
  int64_t max_length = 0;            ///< of its output, the end token included
  std::vector<Translation> found{};  ///< best first
};

/// Runs a model on sources, in batches of like lengths that take a bounded amount of memory.
class Searcher {
 public:
  /// It keeps references to the first two.
  Searcher(const Framing& framing, const Model& model, const TranslateOptions& options);

  bool samples() const { return options_.sample; }

  /// Gives each job its `n_best` outputs, or one sample.
  void translate(std::vector<Job>& jobs) const;

  /// Gives a job its `target_ids`, or else says why the model cannot score its target.
  std::string encode_target(Job& job) const;

  /// Gives each such job its target, with the scores.
  void score(std::vector<Job>& jobs) const;

 private:
  using Jobs = std::vector<Job*>;

  std::vector<Jobs> batches_of(const Jobs& jobs, int64_t rows_per_job) const;
  search::Request request_for(const Jobs& batch) const;
  Ids prefix_of(const Job& job) const;
  int64_t greatest_length(const Job& job) const;
  int64_t first_length(const Job& job) const;
  Sequences sources_of(const Jobs& batch) const;
  bool copies_by_attention() const;
  bool may_write_unknown() const;
  void translate_batch(const Jobs& batch) const;
  Alignment alignment_of(const Source& source, const Ids& output, const Tensor& attention) const;
  Translation in_words(const search::Hypothesis& found, const Source& source) const;
  void guess_letters(Translation& translation, const Source& source) const;

  const Framing& framing_;
  const Translator::Parts& parts_;
  const Model& model_;
  const TranslateOptions options_;
  Ids target_prefix_;  // framed, but with no end
};

}  // namespace reel::seq2seq
