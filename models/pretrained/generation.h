#pragma once

#include <reel/models/pretrained/settings.h>
#include <reel/models/search/decoding.h>

namespace reel::pretrained {

/// A model's generation settings, in the terms of Reel's search. What a setting leaves out is as in transformers, but
/// that an output has no greatest length.
class Generation {
 public:
  /// Throws at a setting that would change the outputs, and that Reel lacks.
  explicit Generation(const Settings& settings);

  /// Whether transformers has a generation setting of this name.
  static bool knows(const std::string& name);

  /// Gives the model's values to the options that were not set. Those for sampling apply only if `is_sampling`.
  void fill_in(search::Options& options, bool is_sampling) const;

  /// The lengths and the forced first token for one output. An encoder-decoder's prompt is its start token.
  search::Sentence sentence_after(std::vector<int64_t> prompt) const;

  /// The most tokens of a prompt and its output together, if the settings count them so.
  int64_t most_with_prompt() const { return most_.counts_prompt ? most_.tokens : INT64_MAX; }

  search::Request request;  ///< with no sentences. Its start is -1 for a model with no encoder
  bool samples;

 private:
  /// transformers states a length either with the prompt or without it.
  struct Length {
    int64_t tokens;
    bool counts_prompt;
  };

  static Length length_of(const Settings& settings, const std::string& bound, int64_t usual);

  search::Options options_;
  Length most_;
  Length least_;
  std::vector<int64_t> prefix_;
};

}  // namespace reel::pretrained
