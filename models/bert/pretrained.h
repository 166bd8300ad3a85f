#pragma once

#include <reel/core/safetensors.h>
#include <reel/models/bert/inputs.h>
#include <reel/models/pretrained/settings.h>

namespace reel::pretrained {
class Folder;
}

namespace reel::bert {

/// A Hugging Face folder of BERT, ALBERT, RoBERTa or XLM-R.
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

  /// Writes that model as a folder that transformers opens, with `config`'s heads and `labels`. A folder that is not
  /// empty needs `overwrite`.
  void export_to_transformers(const ParameterStore& params, const std::string& folder, const std::string& prefix = "",
                              bool overwrite = false) const;

  Config config;  ///< with the heads that the folder has
  std::shared_ptr<const text::Tokenizer> tokenizer;
  std::vector<std::string> labels;  ///< of the folder's classes, or token classes

 private:
  pretrained::Settings settings_;
  std::map<std::string, std::string> vector_files_;  // sentence-transformers' settings
  TensorFiles weights_;  // under the names of a model with no head: with no "bert." before them
};

struct EmbedderOptions {
  int64_t max_length = 0;  ///< the most tokens of a sentence; by default as many as the folder says
  bool truncate = false;   ///< leaves out the rest of a longer one, as sentence-transformers does. Otherwise it throws
  std::optional<Precision> encoding{};  ///< holds the weights once, in this precision: see `ParameterStoreOptions`
};

/// Turns sentences into vectors, as sentence-transformers does with the same folder. Threads may share one.
class Embedder {
 public:
  /// A folder with no settings for it gets the mean of the states, not normalised.
  explicit Embedder(const std::string& folder, const EmbedderOptions& options = {});

  /// [sentences, size]
  Tensor operator()(const std::vector<std::string>& sentences) const;

 private:
  Embedder(const Pretrained& pretrained, const std::string& folder, std::optional<Precision> encoding);

  void follow_settings(const pretrained::Folder& files);

  int64_t max_length_;
  std::shared_ptr<const text::Tokenizer> tokenizer_;
  ParameterStore params_;
  Model model_;
  std::string prompt_;
  Pooling pooling_ = Pooling::mean;
  int64_t size_;  // of a vector, which may be the start of the model's
  bool lowercase_ = false;
  bool normalizes_ = false;
  bool truncates_ = false;
};

}  // namespace reel::bert
