#pragma once

#include <reel/nn/embedding.h>
#include <reel/nn/normalization.h>
#include <reel/nn/positions.h>
#include <reel/nn/transformer.h>

// BERT (Devlin et al. 2019) and ALBERT (Lan et al. 2020), which is BERT with a factored embedding and a shared layer.
// RoBERTa (Liu et al. 2019) and XLM-R (Conneau et al. 2020) are BERT with other positions.
namespace reel::bert {

/// The defaults are BERT-base's, with no head.
struct Config {
  int64_t vocab = 30522;
  int64_t hidden = 768;
  int64_t layers = 12;
  int64_t heads = 12;
  int64_t feed_forward = 0;  ///< by default four times `hidden`
  int64_t embedding = 0;     ///< a size that a linear map widens to `hidden`; 0 embeds at `hidden` itself
  bool shared = false;       ///< one layer stands for all
  int64_t max_positions = 512;
  int64_t segments = 2;
  nn::Activation activation = nn::Activation::gelu;
  double eps = 1e-12;
  double dropout = 0.1;
  double attention_dropout = 0.1;

  // The heads to have.
  bool masked_words = false;
  bool sentence_order = false;
  int64_t classes = 0;
  double classifier_dropout = 0.1;  ///< before the heads for order, classes and token classes
  int64_t token_classes = 0;        ///< a class for each token, as for named entities

  bool tied_words = true;  ///< the head for masked words reads the table of embeddings

  /// RoBERTa's id of padding. Its positions count on from this number, and pass over any such token.
  std::optional<int64_t> positions_after{};

  /// The most tokens of a row.
  int64_t max_length() const { return max_positions - (positions_after ? *positions_after + 1 : 0); }
};

struct Batch {
  Tensor ids;         ///< [batch, time]
  Tensor lengths{};   ///< [batch], or undefined for whole rows
  Tensor segments{};  ///< [batch, time]: 0 in a first sentence and 1 in a second; or undefined for all 0
};

class Model {
 public:
  Model(const Scope& scope, const Config& config);

  const Config& config() const { return config_; }

  /// The states that the heads read: [batch, time, hidden], with zeros at padding.
  Tensor operator()(const Batch& batch) const;

  /// states [..., hidden] -> [..., vocab]
  Tensor word_logits(const Tensor& states) const;

  /// Their mean cross-entropy, computed only where targets [...] is not -100.
  Tensor word_loss(const Tensor& states, const Tensor& targets) const;

  /// [batch, 2]: class 0 says that the second sentence follows the first.
  Tensor order_logits(const Tensor& states) const;

  /// [batch, classes]
  Tensor class_logits(const Tensor& states) const;

  /// [batch, time, token classes]
  Tensor token_logits(const Tensor& states) const;

 private:
  struct WordHead {
    nn::Linear dense;
    nn::LayerNorm norm;
    nn::Linear decoder;
  };

  Tensor with_positions(const Tensor& x, const Tensor& ids) const;
  const WordHead& word_head() const;
  Tensor word_features(const Tensor& states) const;
  Tensor classify(const std::optional<nn::Linear>& head, const char* name, const Tensor& states) const;

  Config config_;
  nn::Embedding words_, segments_;
  nn::LearnedPositions positions_;
  nn::LayerNorm norm_;
  nn::TransformerEncoder encoder_;
  std::optional<nn::Linear> widen_, pooler_, order_, classifier_, tagger_;
  std::optional<WordHead> word_head_;
};

enum class Pooling {
  mean,   ///< of the real positions (Reimers and Gurevych 2019)
  first,  ///< the state of the start token
};

/// The head for sentence vectors, which has no weights. A model's states and their lengths -> [batch, hidden]
Tensor sentence_vectors(const Tensor& states, const Tensor& lengths = {}, Pooling pooling = Pooling::mean);

}  // namespace reel::bert
