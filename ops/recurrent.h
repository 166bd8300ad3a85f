#pragma once

#include <reel/core/tensor.h>

#include <vector>

// LSTM, GRU and the plain RNN, with PyTorch's equations. The gates' rows are in PyTorch's order too: i, f, g, o for an
// LSTM, and r, z, n for a GRU.
namespace reel {

/// One layer in one direction. An LSTM has 4 gates, a GRU 3, and a plain RNN 1.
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

/// For carrying a state from one tape to the next, as in truncated backpropagation through time.
inline LSTMState detach(const LSTMState& state) { return {detach(state.h), detach(state.c)}; }

enum class Nonlinearity { tanh, relu };

/// x [batch, input] -> the next state
LSTMState lstm_cell(const Tensor& x, const LSTMState& state, const RecurrentWeights& weights);
Tensor gru_cell(const Tensor& x, const Tensor& state, const RecurrentWeights& weights);
Tensor rnn_cell(const Tensor& x, const Tensor& state, const RecurrentWeights& weights,
                Nonlinearity nonlinearity = Nonlinearity::tanh);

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
RecurrentOutput<Tensor> rnn(const Tensor& x, const Tensor& lengths, const Tensor& state,
                            const std::vector<RecurrentWeights>& weights,
                            Nonlinearity nonlinearity = Nonlinearity::tanh, const RecurrentOptions& options = {});

}  // namespace reel
