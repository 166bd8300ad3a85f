#pragma once

#include <reel/models/seq2seq/translator.h>
#include <reel/optim/fit.h>

#include <functional>
#include <optional>

namespace reel::seq2seq {

struct TrainOptions {
  /// A `RecurrentConfig`, a `TransformerConfig`, or a `Family` with its settings. A Transformer keeps its shared table
  /// where both sides are subwords in one normal form. They then learn one vocabulary.
  Config model{};
  std::optional<text::Tokens> source_tokens{};  ///< by default `text::suitable_tokens`
  std::optional<text::Tokens> target_tokens{};
  int64_t vocab = 0;                ///< for each side, as `text::train_tokenizer` takes it
  bool lowercase = false;           ///< these three act on the source
  std::optional<bool> decompose{};  ///< by default, for characters that are mostly Hangul
  bool reverse_source = false;

  /// A model folder to fine-tune, or a Hugging Face folder. Its weights, tokenizers and settings replace all the above.
  std::string init_from{};
  std::optional<double> dropout{};      ///< in place of the model's own. In fine-tuning, it caps the inner dropout too
  std::optional<std::string> prefix{};  ///< likewise; see `Translator::Parts`

  /// By default the family's rows. A pair has the tokens of its longer side. Counting rows, long pairs make smaller
  /// batches: of at most 128 tokens for each row, counting at least the family's rows.
  optim::BatchSize batch{};

  /// The peak rate. It rises over a tenth of the run, up to the family's warm-up, then falls in a line to 0.
  /// `TrainingDefaults` has what a family gives this and the next.
  std::optional<double> lr{};
  Stated<double> label_smoothing = Stated<double>::by_default(TrainingDefaults().label_smoothing);

  std::string metric = "loss";  ///< on dev, for the best weights; or "bleu", "chrf", "wer" or "per", of greedy outputs

  /// With no dev set, all the pairs of as many sources are split off as one. By default that is a twentieth of the
  /// sources up to 1,000, or none of under 100.
  std::optional<int64_t> dev_size{};

  /// Gets the model, the checkpoint and the logs. Left empty, nothing is written.
  std::string folder{};
  bool resume = false;     ///< continues the folder's run, or begins one if it has none
  bool overwrite = false;  ///< removes a model or a run that is there, once the new one is ready to start

  /// With no epochs or steps, a resumed run keeps its length, and a new one has 10 epochs, or up to 100 where that
  /// would make under 1,500 steps. An epoch of over 5,000 steps is by default validated after each 5,000. The seed also
  /// makes the first weights. Its `overwrite` follows from the two options above.
  optim::FitOptions fit{};

  std::function<void(const std::string&)> on_notice{};  ///< a line for the user to read, on the first rank

  bool keep_spaces = false;               ///< as code needs. Otherwise see `Translator::Parts::fold_spaces`
  std::optional<bool> split_sentences{};  ///< see `Translator::Parts`. By default it follows from the pairs
  bool save_dev = false;                  ///< writes a split-off dev set into the folder, as dev.source and dev.target
  bool drop_long = false;                 ///< drops the pairs past the model's limit even if they are over 2% of all
  bool allow_unknown = false;             ///< fine-tunes even if the model's vocabulary lacks much of the text

  Families families{};  ///< of your own, which `init_from` may be of

  /// Above 0, the model of `init_from` stays as it is, and only adapters of this rank learn and are stored.
  int64_t lora_rank = 0;
  std::optional<double> lora_alpha{};  ///< by default 2 x the rank

  /// As in `nn::LoRAOptions`. By default, all linear layers but the output layer.
  std::vector<std::string> lora_targets{};

  /// How the model under the adapters is held. By default as it was saved, or else in this thread's precision.
  std::optional<Precision> base_encoding{};

  bool checkpoint_layers = false;  ///< see `CheckpointLayers`

  /// Above 0, each batch goes through the model twice, and this is the alpha of their `consistency_loss`.
  double consistency = 0;

  std::string optimizer = "adam";  ///< or "muon", which trains better models with slower steps

  /// Of matrices and embeddings, as AdamW applies it. By default the family's, or 0 in fine-tuning.
  std::optional<double> weight_decay{};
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

  /// An empty `dev` stands for none: see `TrainOptions::dev_size`. It throws if the run ends worse than a blind guess.
  Trained train(const text::Corpus& pairs, const text::Corpus& dev = {}) const;

  /// Such a run goes on under the defaults of its time, and needs its files read as they were then: with `literal`.
  bool resumes_version_1() const { return resumes_version_1_; }

 private:
  void open_base(const std::optional<optim::SavedRun>& saved);
  void open_base_of_adapters(const std::optional<optim::SavedRun>& saved);
  Translator first_model(const Translator::Parts& parts, bool is_resumed) const;

  TrainOptions options_;
  std::optional<optim::RunFolder> folder_;
  std::optional<Translator> base_;  // the model to fine-tune, or that of the run to resume, unless adapters learn
  std::optional<Translator::Parts> base_parts_;  // with adapters too
  std::map<std::string, std::string> origin_;    // the settings that say which model was fine-tuned
  bool resumes_version_1_ = false;
};

}  // namespace reel::seq2seq
