#pragma once

#include <reel/core/parameters.h>
#include <reel/ops/recurrent.h>

// The recurrent layers, with PyTorch's parameter names. <reel/ops/recurrent.h> gives the shapes.
namespace reel::nn {

struct CellOptions {
  bool bias = true;
};

struct LSTMCell {
  LSTMCell(const Scope& scope, int64_t input, int64_t hidden, const CellOptions& options = {});
  LSTMState operator()(const Tensor& x, const LSTMState& state = {}) const { return lstm_cell(x, state, weights); }

  RecurrentWeights weights;
};

struct GRUCell {
  GRUCell(const Scope& scope, int64_t input, int64_t hidden, const CellOptions& options = {});
  Tensor operator()(const Tensor& x, const Tensor& state = {}) const { return gru_cell(x, state, weights); }

  RecurrentWeights weights;
};

struct RNNCell {
  RNNCell(const Scope& scope, int64_t input, int64_t hidden, Nonlinearity nonlinearity,
          const CellOptions& options = {});
  RNNCell(const Scope& scope, int64_t input, int64_t hidden, const CellOptions& options = {})
      : RNNCell(scope, input, hidden, Nonlinearity::tanh, options) {}
  Tensor operator()(const Tensor& x, const Tensor& state = {}) const {
    return rnn_cell(x, state, weights, nonlinearity);
  }

  RecurrentWeights weights;
  Nonlinearity nonlinearity;
};

struct RNNOptions {
  int64_t layers = 1;
  bool bias = true;
  double dropout = 0;  ///< between layers
  bool bidirectional = false;
};

struct LSTM {
  LSTM(const Scope& scope, int64_t input, int64_t hidden, const RNNOptions& options = {});
  RecurrentOutput<LSTMState> operator()(const Tensor& x, const Tensor& lengths = {},
                                        const LSTMState& state = {}) const {
    return lstm(x, lengths, state, weights, options);
  }

  std::vector<RecurrentWeights> weights;
  RecurrentOptions options;
};

struct GRU {
  GRU(const Scope& scope, int64_t input, int64_t hidden, const RNNOptions& options = {});
  RecurrentOutput<Tensor> operator()(const Tensor& x, const Tensor& lengths = {}, const Tensor& state = {}) const {
    return gru(x, lengths, state, weights, options);
  }

  std::vector<RecurrentWeights> weights;
  RecurrentOptions options;
};

struct RNN {
  RNN(const Scope& scope, int64_t input, int64_t hidden, Nonlinearity nonlinearity, const RNNOptions& options = {});
  RNN(const Scope& scope, int64_t input, int64_t hidden, const RNNOptions& options = {})
      : RNN(scope, input, hidden, Nonlinearity::tanh, options) {}
  RecurrentOutput<Tensor> operator()(const Tensor& x, const Tensor& lengths = {}, const Tensor& state = {}) const {
    return rnn(x, lengths, state, weights, nonlinearity, options);
  }

  std::vector<RecurrentWeights> weights;
  RecurrentOptions options;
  Nonlinearity nonlinearity;
};

}  // namespace reel::nn
