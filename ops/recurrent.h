#pragma once

#include <reel/core/tensor.h>

#include <vector>

// LSTM and GRU, with PyTorch's equations. The gates' rows are in its order: i, f, g, o and r, z, n.
namespace reel {

/// One layer in one direction. An LSTM has four gates, a GRU three.
struct RecurrentWeights {
  Tensor weight_ih;  ///< [gates * hidden, input]
  Tensor weight_hh;  ///< [gates * hidden, hidden]
  Tensor bias_ih{};  ///< [gates * hidden], or left out
  Tensor bias_hh{};
};

/// [batch, hidden] for a cell, and [layers * directions, batch, hidden] over a sequence. A state left out is zeros.
struct LSTMState {
  Tensor h{};
  Tensor c{};
};

/// x [batch, input] -> the next state
LSTMState lstm_cell(const Tensor& x, const LSTMState& state, const RecurrentWeights& weights);
Tensor gru_cell(const Tensor& x, const Tensor& state, const RecurrentWeights& weights);

struct RecurrentOptions {
  bool bidirectional = false;
  double dropout = 0;  ///< between layers
};

template <class State>
struct RecurrentOutput {
  Tensor output;  ///< [batch, time, directions * hidden] of the last layer; zeros at padding
  State state;    ///< after each row's last real position or, going backward, its first
};

/// x [batch, time, input]; lengths [batch], or left out for whole rows. Padding costs nothing and changes nothing.
/// `weights` go layer by layer, forward before backward.
RecurrentOutput<LSTMState> lstm(const Tensor& x, const Tensor& lengths, const LSTMState& state,
                                const std::vector<RecurrentWeights>& weights, const RecurrentOptions& options = {});
RecurrentOutput<Tensor> gru(const Tensor& x, const Tensor& lengths, const Tensor& state,
                            const std::vector<RecurrentWeights>& weights, const RecurrentOptions& options = {});

}  // namespace reel
