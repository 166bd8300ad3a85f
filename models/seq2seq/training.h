#pragma once

#include <reel/models/seq2seq/translator.h>
#include <reel/optim/fit.h>

#include <functional>
#include <optional>

namespace reel::seq2seq {

struct TrainOptions {
  /// A Transformer keeps its shared table where both sides are subwords in one normal form. They then learn one
  /// vocabulary.
  Config model{};
  std::optional<text::Tokens> source_tokens{};  ///< by default `text::suitable_tokens`
  std::optional<text::Tokens> target_tokens{};
  int64_t vocab = 0;       ///< for each side, as `text::train_tokenizer` takes it
  bool lowercase = false;  ///< these three act on the source
  bool decompose = false;
  bool reverse_source = false;

  /// A model folder to fine-tune, or a Hugging Face folder of T5. Its weights, tokenizers and settings replace all the
  /// above.
  std::string init_from{};
  std::optional<double> dropout{};      ///< in place of the model's own. In fine-tuning, it caps the inner dropout too
  std::optional<std::string> prefix{};  ///< likewise; see `Translator::Parts`

  optim::BatchSize batch{};  ///< by default 64 rows. A pair has the tokens of its longer side

  /// Adam's at its peak. It rises over a tenth of the run, up to 200 steps or a Transformer's 1,000, then falls in a
  /// line to 0. By default it is 0.003, or a Transformer's 0.002; to fine-tune, 0.001 or 0.0003.
  std::optional<double> lr{};
  double label_smoothing = 0.1;

  std::string metric = "loss";  ///< on dev, for the best weights; or "bleu", "chrf", "wer" or "per", of greedy outputs

  /// With no dev set, all the pairs of as many sources are split off as one. By default that is a twentieth of the
  /// sources up to 1,000, or none of under 100.
  std::optional<int64_t> dev_size{};

  /// Gets the model, the checkpoint, the logs, and a split-off dev set as dev.source and dev.target. Left empty,
  /// nothing is written.
  std::string folder{};
  bool resume = false;     ///< continues the folder's run, or begins one if it has none
  bool overwrite = false;  ///< removes a model or a run that is there, once the new one is ready to start

  /// With no epochs or steps, a resumed run keeps its length, and a new one has 10 epochs, or up to 100 where that
  /// would make under 1,500 steps. An epoch of over 5,000 steps is by default validated after each 5,000. The seed also
  /// makes the first weights.
  optim::FitOptions fit{};

  std::function<void(const std::string&)> on_notice{};  ///< a line for the user to read, on the first rank
};

struct Trained {
  Translator translator;
  optim::FitReport report;
};

/// Trains tokenizers and a model. Under an `optim::MPIGuard`, each rank is given all the pairs, and takes a part of
/// each batch.
class Trainer {
 public:
  /// Checks the options and takes the folder, so that a mistake shows before a large corpus is read.
  explicit Trainer(const TrainOptions& options = {});

  /// An empty `dev` stands for none: see `TrainOptions::dev_size`.
  Trained train(const text::Corpus& pairs, const text::Corpus& dev = {}) const;

 private:
  TrainOptions options_;
  std::optional<optim::RunFolder> folder_;
  std::optional<Translator> base_;  // the model to fine-tune, or that of the run to resume
};

}  // namespace reel::seq2seq
