#pragma once

#include <reel/core/safetensors.h>
#include <reel/models/pretrained/settings.h>
#include <reel/models/seq2seq/model.h>
#include <reel/models/text/tokenizer.h>

namespace reel::seq2seq {

using pretrained::Settings;

/// What a family trains best with, where the options leave it open.
struct TrainingDefaults {
  double lr = 2e-3;
  double fine_tuning_lr = 3e-4;
  int64_t warmup_steps = 1000;  ///< at most
  int64_t batch = 64;           ///< rows
  double label_smoothing = 0.1;

  /// `TrainOptions::dropout` replaces the first of these settings. In fine-tuning, it also caps the others.
  std::vector<std::string> dropout_settings{"dropout"};

  double weight_decay = 0;  ///< from scratch; fine-tuning has none
};

/// An architecture: how to make its model from settings.
///
/// A model that is trained from scratch gets the settings `source_vocab` and `target_vocab`. Its folder stores each
/// setting that its constructor read, defaults too, and a setting that it does not read is refused. If it reads
/// `shared_table` as true, both sides learn one vocabulary of subwords; where they cannot, that becomes false.
///
/// A model from a Hugging Face folder gets that folder's config.json, and names its parameters as the checkpoint does.
struct Family {
  std::string name;  ///< for --arch and in a model's folder; the `model_type` of a Hugging Face folder
  std::function<std::unique_ptr<Model>(const Scope&, const Settings&)> make;
  TrainingDefaults training{};

  // For Hugging Face folders.

  /// Fits a checkpoint to the model before it is made, as by erasing tensors that are no weights.
  std::function<void(Settings& config, TensorFiles& weights)> prepare{};
  bool follows_generation_settings = true;

  /// Whether it translates sentence by sentence. If this is left empty, its prefix tells.
  std::optional<bool> splits_sentences = false;

  // For a tokenizer of your own.

  std::function<std::unique_ptr<text::Tokenizer>(const text::Lines&)> train_tokenizer{};
  std::function<std::unique_ptr<text::Tokenizer>(std::string_view)> load_tokenizer = text::load_tokenizer;
};

using Families = std::vector<Family>;

/// The family of a model with a constructor from a `Scope` and `Settings`.
template <class Derived>
Family family_of(std::string name) {
  return {std::move(name), [](const Scope& scope, const Settings& settings) -> std::unique_ptr<Model> {
            return std::make_unique<Derived>(scope, settings);
          }};
}

/// Finds one by name, among `own` and then among Reel's. It throws if there is none.
Family find_family(const std::string& name, const Families& own = {});

/// Which model to make.
struct Config {
  Config();  ///< the default `RecurrentConfig`
  Config(Family family, const Settings& settings = {}) : family(std::move(family)), settings(settings) {}

  /// From a typed struct, such as a `TransformerConfig`.
  template <class Typed>
  requires requires(const Typed& typed) { to_config(typed); }
  Config(const Typed& typed) : Config(to_config(typed)) {}

  /// Whether the settings are those of a Hugging Face folder.
  bool is_pretrained() const { return settings.has("model_type"); }

  Family family;
  Settings settings;
};

}  // namespace reel::seq2seq
