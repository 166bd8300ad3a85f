#pragma once

#include <reel/models/seq2seq/translator.h>

namespace reel::seq2seq {

/// Several models that translate as one: at each step, a token's probability is the mean of theirs. They may be of
/// different families and sizes, but must read and write the same tokens. Threads may share one.
class Ensemble {
 public:
  /// Throws unless all the models have the same vocabularies and encoding, and read a source in the same way. Other
  /// settings, such as whether a line is split into sentences, come from the first model.
  explicit Ensemble(std::vector<Translator> members);

  // These three work as `Translator`'s do.
  std::vector<Translation> translate(const std::vector<std::string>& lines, const TranslateOptions& options = {}) const;
  std::vector<std::vector<Translation>> n_best(const std::vector<std::string>& lines,
                                               const TranslateOptions& options) const;
  std::vector<Translation> score(const std::vector<text::Pair>& pairs, const TranslateOptions& options = {}) const;

  /// Whether any member has attention. An alignment is the mean over those that do.
  bool has_attention() const;

  const std::vector<Translator>& members() const { return members_; }

 private:
  const Model& model() const;

  std::vector<Translator> members_;
  std::unique_ptr<const Model> mixture_;  // null for a single member
  std::shared_ptr<const detail::Framing> framing_;
};

}  // namespace reel::seq2seq
