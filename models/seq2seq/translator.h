#pragma once

#include <reel/models/seq2seq/recurrent.h>
#include <reel/models/seq2seq/transformer.h>
#include <reel/models/text/corpus.h>
#include <reel/models/text/tokenizer.h>
#include <reel/nn/lora.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace reel::seq2seq {
namespace detail {
class Framing;
}

/// The longest line that is split into sentences.
inline constexpr size_t max_split_bytes = 16 << 20;

inline constexpr int64_t max_lora_rank = 1024;

/// What is left unset follows the generation settings of a model from Hugging Face, but for T5.
struct TranslateOptions {
  search::Options search{};
  Stated<bool> sample{};                ///< draws the outputs, in place of beam search
  uint64_t seed = 1;                    ///< a line's sample depends on this and the line's number alone
  int64_t first_line = 0;               ///< the number of the first, for a text that comes in parts
  int64_t batch = 32;                   ///< sentences
  bool keep_unknown = false;            ///< writes "<unk>", and does not copy from the source in its place
  std::optional<std::string> prefix{};  ///< in place of the model's own

  /// Of a sentence's output, in tokens. By default it follows `Parts::length_ratio`, but a pretrained model runs on to
  /// its generation settings' length, or its limit.
  int64_t max_length = 0;

  std::optional<bool> split_sentences{};  ///< in place of the model's own choice

  std::string target_prefix{};          ///< each line's output is made to start with this text
  std::optional<int64_t> min_length{};  ///< of a sentence's output, in tokens before its end
};

/// Where the model looked. Tokens that are parts of one character are joined.
struct Alignment {
  std::vector<std::string> source;  ///< in the order of the text, and then the end token
  std::vector<std::string> target;
  Tensor weights;  ///< [target, source]
};

struct Translation {
  std::string text;  ///< empty for a blank source. Only a language model's has line breaks
  double score = 0;  ///< these three are as in `search::Hypothesis`, summed over the sentences of a split line
  double log_prob = 0;
  int64_t length = 0;
  bool cut = false;       ///< an output was stopped at its greatest length, before the model ended it
  Alignment alignment{};  ///< if the options ask for attention, and the model has it. A split line has it by sentence

  std::string error{};                   ///< why the line has no translation, as when it is not UTF-8; or empty
  std::vector<std::string> unknown{};    ///< the source's characters, or words, for which the model has no token
  std::vector<std::string> guessed{};    ///< the output's words in which T5 wrote a character that it has no token for
  std::vector<Translation> sentences{};  ///< of a line that was split into several
  std::string source{};                  ///< of each of those
};

/// A model with its weights and tokenizers: text in, text out. Threads may share one to translate.
class Translator {
 public:
  struct Parts {
    Config config;
    std::shared_ptr<const text::Tokenizer> source;
    std::shared_ptr<const text::Tokenizer> target;
    double length_ratio = 2;      ///< an output has at most this many tokens for each of its source, and ten more
    bool reverse_source = false;  ///< the encoder reads the tokens from last to first (Sutskever et al. 2014)
    std::string prefix{};      ///< goes before each source, as T5 is told its task. A space follows it, if it lacks one
    bool fold_spaces = false;  ///< each run of whitespace in a source becomes one plain space

    /// Whether a line is translated sentence by sentence. Where that is not known, a pretrained model goes by whether
    /// its prefix says "translate", and any other fails on a line of several sentences.
    std::optional<bool> split_sentences = false;
    int64_t longest_sentence = max_tokens;  ///< in tokens. Such a model would skip parts of a longer one, which is cut

    Settings generation{};  ///< those of the Hugging Face folder that it came from

    /// A language model with no chat template reads a source as a text to continue. One that was trained on pairs has
    /// learned to begin with a space, which is left out of its outputs.
    bool trims_outputs = false;
  };

  /// With fresh weights.
  explicit Translator(Parts parts, uint64_t seed = 0);

  enum class Weights {
    best,  ///< model.safetensors
    last,  ///< those of the training checkpoint
  };

  /// A model folder holds config.json, model.safetensors, source.tokenizer and target.tokenizer. A Hugging Face folder
  /// loads too.
  static Translator load(const std::string& folder, Weights weights = Weights::best);

  struct LoadOptions {
    /// Holds the weights frozen and once, in this precision: see `ParameterStoreOptions`. It is the way to run a model
    /// in the least memory. By default they are plain f32, or as an encoded model was saved.
    std::optional<Precision> encoding{};
    bool keeps_saved_encoding = false;  ///< `encoding` is only for a model that was saved plain
    std::string base{};                 ///< of a folder that holds only adapters, in place of the one that it names
    Weights weights = Weights::best;
    Families families{};  ///< those of your own that the folder may be of
  };

  /// The folder may also be that of adapters, Reel's or PEFT's.
  static Translator load(const std::string& folder, const LoadOptions& options);

  /// With adapters, it writes only those, and where their base is.
  void save(const std::string& folder) const;

  /// The same model with any adapters merged into its weights, which are in this encoding, or plain.
  Translator merged(std::optional<Precision> encoding = {}) const;

  /// Writes its adapters as a folder that PEFT opens.
  void export_to_peft(const std::string& folder, bool overwrite = false) const;

  /// From the bytes of those four files, by name. It keeps no reference to them.
  static Translator from_files(const std::map<std::string, std::string_view>& files, const Families& families = {});

  /// Writes a Hugging Face folder, of a model that came from one, with any adapters merged. A folder that is not
  /// empty needs `overwrite`.
  void export_to_transformers(const std::string& folder, bool overwrite = false) const;

  /// One translation for each line, in their order. A line that cannot be read gets an `error`, and the others go on.
  std::vector<Translation> translate(const std::vector<std::string>& lines, const TranslateOptions& options = {}) const;

  /// For each line, `options.search.n_best` translations: the best first, or as they were drawn. Those of a split
  /// line are the best combinations of its sentences' own.
  std::vector<std::vector<Translation>> n_best(const std::vector<std::string>& lines,
                                               const TranslateOptions& options) const;

  /// How likely the model finds each target, given its source. No pair is split.
  std::vector<Translation> score(const std::vector<text::Pair>& pairs, const TranslateOptions& options = {}) const;

  /// `Model::loss`, on ids.
  Tensor loss(const Sequences& source, const Sequences& target, double label_smoothing = 0) const;

  /// Whether translations can have an `alignment`. The first call runs a step of the model to find out.
  bool has_attention() const;

  const Parts& parts() const { return parts_; }
  const ParameterStore& params() const { return params_; }
  ParameterStore& params() { return params_; }
  std::optional<Precision> encoding() const { return encoding_; }

  /// Its adapters, or null.
  nn::LoRA* lora() const { return lora_.get(); }
  const std::string& base_folder() const { return base_.folder; }  ///< of the model under them, or empty

  /// The model if it is of that type, such as `Recurrent` or `LanguageModel`, and otherwise null.
  template <class Derived = Model>
  const Derived* model() const {
    return dynamic_cast<const Derived*>(model_.get());
  }

 private:
  friend class Chat;
  friend class Trainer;

  /// The folder with the weights under the adapters.
  struct Base {
    std::string folder;    ///< an absolute path
    std::string checksum;  ///< of its weights' files
  };

  Translator(Parts parts, const ParameterStoreOptions& store);

  static Translator load_pretrained(const std::string& folder, const LoadOptions& options,
                                    const Parts* parts = nullptr);
  static Translator load_own(const std::string& folder, const LoadOptions& options, const Parts* parts = nullptr);
  static Translator load_from_peft(const std::string& folder, const LoadOptions& options);

  /// Throws unless `folder` holds a whole model.
  static Base base_in(const std::string& folder);

  /// That model, but with `parts` in place of its own unless that is null.
  static Translator load_base(const Base& base, const LoadOptions& options, const Parts* parts);

  /// What config.json says of the adapters in `folder`, and the model that such an entry describes.
  Settings lora_entry(const std::string& folder) const;
  static Translator with_new_adapters(const std::string& folder, const Settings& entry, const Parts& parts,
                                      const LoadOptions& options);

  /// With new adapters on every linear layer but the output layer, unless `lora` names targets.
  void adapt(nn::LoRAOptions lora);

  Parts parts_;
  ParameterStore params_;
  std::unique_ptr<const Model> model_;
  std::shared_ptr<const detail::Framing> framing_;
  std::optional<Precision> encoding_;
  std::unique_ptr<nn::LoRA> lora_;
  Base base_;
};

}  // namespace reel::seq2seq
