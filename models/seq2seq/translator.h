#pragma once

#include <reel/models/seq2seq/recurrent.h>
#include <reel/models/seq2seq/transformer.h>
#include <reel/models/text/corpus.h>
#include <reel/models/text/tokenizer.h>

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace reel::seq2seq {

using Config = std::variant<RecurrentConfig, TransformerConfig>;

namespace detail {
using Model = std::variant<Recurrent, Transformer>;
}

/// The most tokens that a model reads or writes at once.
inline constexpr int64_t max_tokens = 512;

/// The longest line that is split into sentences.
inline constexpr size_t max_split_bytes = 16 << 20;

struct TranslateOptions {
  search::Options search{};
  bool sample = false;                  ///< draws the outputs, in place of beam search
  uint64_t seed = 1;                    ///< a line's sample depends on this and the line's number alone
  int64_t first_line = 0;               ///< the number of the first, for a text that comes in parts
  int64_t batch = 32;                   ///< sentences
  bool keep_unknown = false;            ///< writes "<unk>", and does not copy from the source in its place
  std::optional<std::string> prefix{};  ///< in place of the model's own

  /// Of a sentence's output, in tokens. By default it follows `Parts::length_ratio`, but a pretrained model runs on to
  /// `max_tokens`.
  int64_t max_length = 0;

  std::optional<bool> split_sentences{};  ///< in place of the model's own choice
};

/// Where the model looked. Tokens that are parts of one character are joined.
struct Alignment {
  std::vector<std::string> source;  ///< in the order of the text, and then the end token
  std::vector<std::string> target;
  Tensor weights;  ///< [target, source]
};

struct Translation {
  std::string text;  ///< on one line; empty for a blank source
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
    Config config;  ///< its vocabulary sizes are set from the tokenizers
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
  };

  /// With fresh weights.
  explicit Translator(Parts parts, uint64_t seed = 0);

  enum class Weights {
    best,  ///< model.safetensors
    last,  ///< those of the training checkpoint
  };

  /// A model folder holds config.json, model.safetensors, source.tokenizer and target.tokenizer. A Hugging Face folder
  /// of T5 loads too.
  static Translator load(const std::string& folder, Weights weights = Weights::best);
  void save(const std::string& folder) const;

  /// From the bytes of those four files, by name. It keeps no reference to them.
  static Translator from_files(const std::map<std::string, std::string_view>& files);

  /// One translation for each line, in their order. A line that cannot be read gets an `error`, and the others go on.
  std::vector<Translation> translate(const std::vector<std::string>& lines, const TranslateOptions& options = {}) const;

  /// For each line, `options.search.n_best` translations: the best first, or as they were drawn. Those of a split
  /// line are the best combinations of its sentences' own.
  std::vector<std::vector<Translation>> n_best(const std::vector<std::string>& lines,
                                               const TranslateOptions& options) const;

  /// How likely the model finds each target, given its source. No pair is split.
  std::vector<Translation> score(const std::vector<text::Pair>& pairs, const TranslateOptions& options = {}) const;

  /// The model's, on ids.
  Tensor loss(const optim::Sequences& source, const optim::Sequences& target, double label_smoothing = 0) const;

  bool has_attention() const;
  const Parts& parts() const { return parts_; }
  const ParameterStore& params() const { return params_; }
  ParameterStore& params() { return params_; }

  /// The model if it is a `Recurrent`, or a `Transformer`, as asked; and otherwise null.
  template <class Model>
  const Model* model() const {
    return std::get_if<Model>(&model_);
  }

 private:
  Translator(Parts parts, const ParameterStoreOptions& store);

  static Translator load_t5(const std::string& folder);

  Parts parts_;
  ParameterStore params_;
  detail::Model model_;
};

}  // namespace reel::seq2seq
