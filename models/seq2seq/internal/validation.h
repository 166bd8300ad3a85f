#pragma once

#include <reel/models/seq2seq/internal/examples.h>
#include <reel/models/text/metrics.h>
#include <reel/optim/fit.h>

namespace reel::seq2seq {

/// Throws unless it is one that `TrainOptions::metric` lists.
bool is_maximized(const std::string& metric);

/// Measures a model on the dev set. The ranks share the work.
class Validator {
 public:
  /// It keeps references to the pairs and the examples. Throws if even perfect outputs would get a BLEU of 0.
  Validator(const Subset& pairs, const Framing& framing, const Examples& examples, const Batching& batching,
            std::string metric, std::optional<text::BleuTokens> bleu_tokens);

  optim::Figures operator()(const Translator& translator) const;

 private:
  double metric_of(const std::vector<std::string>& outputs) const;

  const Examples& examples_;
  Batching batching_;
  std::string metric_;
  std::optional<text::BleuTokens> bleu_tokens_;
  std::vector<std::string> sources_, references_;  // unless the metric is the loss
};

/// The mean loss on a few batches from all over the examples, outside training mode.
double sampled_loss(const Translator& translator, const Examples& examples, const Batching& batching);

}  // namespace reel::seq2seq
