#pragma once

#include <reel/models/seq2seq/translator.h>
#include <reel/models/text/corpus.h>

#include <functional>
#include <optional>

namespace reel::seq2seq {

struct Progress {
  int64_t epoch = 0;  ///< from 1
  int64_t epochs = 0;
  int64_t step = 0;  ///< done so far, in the whole run
  int64_t steps = 0;
  int64_t tokens = 0;  ///< target tokens so far, in the whole run
  double loss = 0;     ///< per token in this epoch so far, with dropout and label smoothing
};

struct EpochReport {
  Progress progress;
  std::optional<double> dev_loss;  ///< per token, without dropout or label smoothing
  bool best = false;               ///< no earlier epoch had a lower dev loss
  const Translator& translator;    ///< as it stands now
};

struct TrainOptions {
  Config model = {.dropout = 0.3};
  text::Tokens source_tokens = text::Tokens::subword;
  text::Tokens target_tokens = text::Tokens::subword;
  int64_t vocab = 0;   ///< for each side, as `text::train_tokenizer` takes it
  int64_t epochs = 0;  ///< 0 chooses 10, or up to 100 where that would make under 1,500 steps
  int64_t steps = 0;   ///< in place of epochs
  int64_t batch = 64;  ///< sentences
  double lr = 3e-3;    ///< Adam's, at its peak: it rises over up to 200 steps, then falls in a line to 0
  double label_smoothing = 0.1;
  uint64_t seed = 1;

  std::function<void(const std::string&)> on_notice{};  ///< a line for the user to read
  std::function<void(const Progress&)> on_step{};
  std::function<void(const EpochReport&)> on_epoch{};
};

/// Trains tokenizers and a model. It ends with the weights of the epoch that did best on `dev` or, with none, the last.
Translator train(const std::vector<text::Pair>& pairs, const std::vector<text::Pair>& dev,
                 const TrainOptions& options = {});

}  // namespace reel::seq2seq
