#pragma once

#include <reel/models/seq2seq/family.h>
#include <reel/nn/embedding.h>
#include <reel/nn/positions.h>
#include <reel/nn/transformer.h>

namespace reel::seq2seq {

enum class Positions { sinusoidal, learned, relative };

/// The defaults are a small model of Vaswani et al. 2017, normalised before each sublayer.
struct TransformerConfig {
  int64_t source_vocab = 0;
  int64_t target_vocab = 0;
  int64_t hidden = 256;
  int64_t layers = 3;
  int64_t heads = 4;
  int64_t feed_forward = 0;    ///< by default four times `hidden`
  double dropout = 0.2;        ///< on the embeddings, and on each sublayer's output
  double inner_dropout = 0.1;  ///< on the attention weights, and on the feed-forward units
  Positions positions = Positions::sinusoidal;
  bool norm_first = true;

  bool shared_table = true;  ///< the two sides have one vocabulary, and one table of embeddings
  bool tied_output = true;   ///< the output layer is the target's table

  int64_t decoder_layers = 0;  ///< by default `layers`
  int64_t head_size = 0;       ///< by default the heads share `hidden`
  nn::Activation activation = nn::Activation::relu;
  bool gated = false;
  double eps = 1e-5;
  int64_t max_positions = 1024;  ///< learned ones
  int64_t buckets = 32;          ///< these two are of relative ones
  int64_t max_distance = 128;

  bool rms_norm = false;
  bool bias = true;
  bool final_dropout = false;     ///< after each stack
  bool scaled_scores = true;      ///< by 1 / sqrt(head size)
  bool scaled_embeddings = true;  ///< by sqrt(hidden)
  bool scaled_output = false;     ///< the output layer reads states divided by sqrt(hidden)
};

Family transformer_family();
Config to_config(const TransformerConfig& config);

class Transformer : public Model {
 public:
  Transformer(const Scope& scope, const TransformerConfig& config);

  const TransformerConfig& config() const { return config_; }

  Readout readout(const Sequences& source, const Sequences& target) const override;
  search::Decoder start(const Sequences& source) const override { return {*this, source}; }
  Limits limits() const override;
  int64_t search_memory(const SearchSize& size) const override;

  /// The encoder's states: [batch, time, hidden], with zeros at padding.
  Tensor memory_of(const optim::Sequences& source) const;

  // What search calls.
  using State = nn::TransformerCache;
  State encode(const optim::Sequences& source) const;
  search::Prediction step(State& state, const Tensor& tokens, bool wants_attention = true) const;
  static State reorder(State state, const search::Selection& selection);

 private:
  Tensor embed(const Tensor& ids, const Tensor& table, int64_t first = 0) const;
  Tensor features(const Tensor& states) const;

  TransformerConfig config_;
  Tensor target_table_, source_table_;
  nn::TransformerEncoder encoder_;
  nn::TransformerDecoder decoder_;
  nn::Linear out_;
  std::optional<nn::LearnedPositions> learned_;
  std::optional<nn::RelativePositions> source_distances_, target_distances_;
};

}  // namespace reel::seq2seq
