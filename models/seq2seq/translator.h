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

/// The most tokens on one side of a pair. Training drops a longer pair, and translation cuts a longer source.
inline constexpr int64_t max_tokens = 512;

struct TranslateOptions {
  search::Options search{};
  bool sample = false;                  ///< draws the outputs, in place of beam search
  uint64_t seed = 1;                    ///< a line's sample depends on this and the line's number alone
  int64_t first_line = 0;               ///< the number of the first, for a text that comes in parts
  int64_t batch = 32;                   ///< sentences
  bool keep_unknown = false;            ///< writes "<unk>", and not the source word that got the most attention
  std::optional<std::string> prefix{};  ///< in place of the model's own
  int64_t max_length = 0;               ///< of an output, in tokens; by default it follows `Parts::length_ratio`
};

/// Where the model looked. Tokens that are parts of one character are joined.
struct Alignment {
  std::vector<std::string> source;  ///< in the order of the text, and then the end token
  std::vector<std::string> target;
  Tensor weights;  ///< [target, source]
};

struct Translation {
  std::string text;  ///< on one line; empty for a blank source
  double score = 0;  ///< these three are as in `search::Hypothesis`
  double log_prob = 0;
  int64_t length = 0;
  bool cut = false;       ///< only the start of the line was read: `max_tokens`, or `text::max_line_bytes`
  Alignment alignment{};  ///< if the options ask for attention, and the model has it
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
    std::string prefix{};  ///< goes before each source, as T5 is told its task. A space follows it, if it lacks one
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

  /// One translation for each line, in their order.
  std::vector<Translation> translate(const std::vector<std::string>& lines, const TranslateOptions& options = {}) const;

  /// For each line, `options.search.n_best` translations: the best first, or as they were drawn.
  std::vector<std::vector<Translation>> n_best(const std::vector<std::string>& lines,
                                               const TranslateOptions& options) const;

  /// How likely the model finds each target, given its source.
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
