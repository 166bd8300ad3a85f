#pragma once

#include <reel/models/seq2seq/model.h>
#include <reel/models/text/tokenizer.h>

#include <memory>
#include <string>
#include <vector>

namespace reel::seq2seq {

/// The most tokens on one side of a pair. Training drops a longer pair, and translation cuts a longer source.
inline constexpr int64_t max_tokens = 512;

struct TranslateOptions {
  int64_t beam = 5;
  int64_t batch = 32;      ///< sentences
  bool attention = false;  ///< whether to return it
};

struct Translation {
  std::string text;             ///< on one line; empty for a blank source
  double score = 0;             ///< the mean log-probability of its tokens
  std::vector<int64_t> source;  ///< the ids that the encoder read, which end in `text::end_id`
  std::vector<int64_t> target;
  Tensor attention;  ///< [target, source]
  bool cut = false;  ///< the source had more than `max_tokens`
};

/// A model with its weights and tokenizers: text in, text out. Threads may share one to translate.
class Translator {
 public:
  struct Parts {
    Config config;  ///< its vocabulary sizes are set from the tokenizers
    std::shared_ptr<const text::Tokenizer> source;
    std::shared_ptr<const text::Tokenizer> target;
    double length_ratio = 2;  ///< an output has at most this many tokens for each of its source, and ten more
  };

  /// With fresh weights.
  explicit Translator(Parts parts, uint64_t seed = 0);

  /// A model folder holds config.json, model.safetensors and the two tokenizers.
  static Translator load(const std::string& folder);
  void save(const std::string& folder) const;

  /// Whether `save` would replace any file there.
  static bool is_in(const std::string& folder);

  /// One translation for each line, in their order.
  std::vector<Translation> translate(const std::vector<std::string>& lines, const TranslateOptions& options = {}) const;

  const Parts& parts() const { return parts_; }
  const Model& model() const { return model_; }
  const ParameterStore& params() const { return params_; }

 private:
  Parts parts_;
  ParameterStore params_;
  Model model_;
};

}  // namespace reel::seq2seq
