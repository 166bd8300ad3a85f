#pragma once

#include <reel/models/seq2seq/recurrent.h>

namespace reel::seq2seq::detail {

/// The tokens of a batch of targets, step by step with the longest rows first, so that padding is never computed on.
struct Steps {
  Sequences inputs;            ///< with the rows in that order
  std::vector<int64_t> sizes;  ///< how many rows each step has
  Tensor positions;            ///< [tokens]: of each, in the flattened inputs
};

/// What comes between the target's embeddings and the output layer.
class RecurrentDecoder {
 public:
  using State = Recurrent::State;
  using Embed = std::function<Tensor(const Tensor& ids)>;

  explicit RecurrentDecoder(const RecurrentConfig& config) : dropout_rate_(config.dropout) {}
  virtual ~RecurrentDecoder() = default;

  /// One step on x [rows, hidden]. It sets the attentional state, and returns the attention weights.
  virtual Tensor advance(State& state, const Tensor& x) const = 0;

  /// The attentional states of whole targets: [tokens, hidden]. By default it advances step by step.
  virtual Tensor run(State state, const Steps& steps, const Embed& embed) const;

  std::optional<nn::Attention> attention;

 protected:
  Attended attend(const Tensor& h, const nn::Memory& memory) const;
  Tensor recur(State& state, Tensor x, const std::vector<RecurrentWeights>& cells) const;

  double dropout_rate_;
};

/// Without its attention, which the caller adds.
std::unique_ptr<RecurrentDecoder> make_decoder(const Scope& scope, const RecurrentConfig& config);

/// Applies `per_sentence` or `per_row` to each tensor of a state.
template <class PerSentence, class PerRow>
Recurrent::State transformed(Recurrent::State state, const PerSentence& per_sentence, const PerRow& per_row) {
  for (Tensor* x : {&state.memory.keys, &state.memory.values, &state.memory.mask}) {
    if (x->defined()) *x = per_sentence(*x);
  }
  for (LSTMState& layer : state.layers) layer = {per_row(layer.h), per_row(layer.c)};
  state.attentional = per_row(state.attentional);
  return state;
}

}  // namespace reel::seq2seq::detail
