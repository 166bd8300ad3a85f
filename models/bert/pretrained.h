#pragma once

#include <reel/core/safetensors.h>
#include <reel/models/bert/inputs.h>

namespace reel::bert {

/// A Hugging Face folder of BERT or ALBERT, read into memory.
///
///     bert::Pretrained pretrained(folder);
///     pretrained.config.classes = 2;
///     const bert::Model model(params.root(), pretrained.config);
///     pretrained.load(params);
class Pretrained {
 public:
  explicit Pretrained(const std::string& folder);

  /// Fills the model whose scope is named `prefix`. A head that the folder lacks, or has for another number of
  /// classes, keeps its initial weights; the folder's heads that the model lacks are passed over.
  void load(ParameterStore& params, const std::string& prefix = "") const;

  Config config;  ///< with the heads that the folder has
  std::shared_ptr<const text::Tokenizer> tokenizer;
  std::vector<std::string> labels;  ///< of the folder's classes

 private:
  NamedTensors weights_;
};

struct EmbedderOptions {
  int64_t max_length = 0;  ///< the most tokens of a sentence; by default as many as the folder says
  bool truncate = false;   ///< leaves out the rest of a longer one, as sentence-transformers does. Otherwise it throws
};

/// Turns sentences into vectors, as sentence-transformers does with the same folder. Threads may share one.
class Embedder {
 public:
  /// A folder with no settings for it gets the mean of the states, not normalised.
  explicit Embedder(const std::string& folder, const EmbedderOptions& options = {});

  /// [sentences, hidden]
  Tensor operator()(const std::vector<std::string>& sentences) const;

 private:
  Embedder(const Pretrained& pretrained, const std::string& folder);

  int64_t max_length_;
  std::shared_ptr<const text::Tokenizer> tokenizer_;
  ParameterStore params_;
  Model model_;
  std::string prompt_;
  Pooling pooling_ = Pooling::mean;
  bool lowercase_ = false, normalizes_ = false, truncates_ = false;
};

}  // namespace reel::bert
