#pragma once

#include <reel/models/seq2seq/recurrent.h>
#include <reel/reel.h>

namespace bench {

using namespace reel;

/// The luong preset as a user would write it with no recurrent or attention op: padded batches, and a loop over time.
class Handwritten {
 public:
  Handwritten(const Scope& scope, const seq2seq::RecurrentConfig& c)
      : dropout_(c.dropout),
        source_(scope / "src_emb", c.source_vocab, c.hidden, {.init = init::normal(0, 0.1)}),
        target_(scope / "tgt_emb", c.target_vocab, c.hidden, {.init = init::normal(0, 0.1)}),
        encoder_(nn::LSTM(scope / "encoder", c.hidden, c.hidden / 2, {.bidirectional = true}).weights),
        decoder_(nn::LSTMCell(scope / "cell", 2 * c.hidden, c.hidden).weights),
        key_(scope / "key", c.hidden, c.hidden, {.bias = false}),
        combine_(scope / "combine", 2 * c.hidden, c.hidden),
        out_(scope / "out", c.hidden, c.target_vocab, {.tied_weight = target_.weight}) {}

  Tensor loss(const optim::Sequences& source, const optim::Sequences& target, double label_smoothing) const {
    const Tensor real = length_mask(source.lengths, source.ids.size(1));
    const Tensor embedded = dropout(source_(source.ids), dropout_);
    const auto [forward, last] = read(embedded, real, false);
    const auto [backward, first] = read(embedded, real, true);
    const Tensor memory = cat({forward, backward}, -1), keys = key_(memory);

    LSTMState state{cat({last.h, first.h}, -1), cat({last.c, first.c}, -1)};
    Tensor feed = zeros_like(state.h);
    std::vector<Tensor> outputs;
    for (const Tensor& x : unbind(dropout(target_(slice(target.ids, 1, 0, -1)), dropout_), 1)) {
      state = cell(cat({x, feed}, -1), state, decoder_);
      const Tensor scores = matmul(unsqueeze(state.h, 1), transpose(keys, 1, 2));
      const Tensor context = squeeze(matmul(softmax(scores, -1, unsqueeze(real, 1)), memory), 1);
      feed = dropout(tanh(combine_(cat({state.h, context}, -1))), dropout_);
      outputs.push_back(feed);
    }
    return linear_cross_entropy(stack(outputs, 1), out_.weight, out_.bias, slice(target.ids, 1, 1),
                                {.label_smoothing = label_smoothing, .ignore_index = 0});
  }

 private:
  static LSTMState cell(const Tensor& x, const LSTMState& state, const RecurrentWeights& w) {
    const std::vector<Tensor> gates =
        chunk(linear(x, w.weight_ih, w.bias_ih) + linear(state.h, w.weight_hh, w.bias_hh), 4, -1);
    const Tensor c = sigmoid(gates[1]) * state.c + sigmoid(gates[0]) * tanh(gates[2]);
    return {sigmoid(gates[3]) * tanh(c), c};
  }

  /// One direction of the encoder. At padding, a row keeps its state.
  RecurrentOutput<LSTMState> read(const Tensor& x, const Tensor& real, bool backward) const {
    const RecurrentWeights& weights = encoder_[backward ? 1 : 0];
    const Tensor zero = zeros({x.size(0), weights.weight_hh.size(1)}, x.type());
    LSTMState state{zero, zero};
    std::vector<Tensor> outputs(x.size(1));
    for (int64_t i = 0; i < x.size(1); ++i) {
      const int64_t t = backward ? x.size(1) - 1 - i : i;
      const Tensor is_real = slice(real, 1, t, t + 1);
      const LSTMState next = cell(select(x, 1, t), state, weights);
      state = {where(is_real, next.h, state.h), where(is_real, next.c, state.c)};
      outputs[t] = state.h;
    }
    return {stack(outputs, 1), state};
  }

  double dropout_;
  nn::Embedding source_, target_;
  std::vector<RecurrentWeights> encoder_;
  RecurrentWeights decoder_;
  nn::Linear key_, combine_, out_;
};

}  // namespace bench
