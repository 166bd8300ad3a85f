#include <reel/nn/internal/initial.h>
#include <reel/nn/recurrent.h>

namespace reel::nn {
namespace {

struct CellKind {
  const char* name;
  int64_t gates;
};
constexpr CellKind lstm_kind{"LSTM", 4};
constexpr CellKind gru_kind{"GRU", 3};
constexpr CellKind rnn_kind{"RNN", 1};

RecurrentWeights make_weights(const Scope& scope, CellKind kind, int64_t input, int64_t hidden, bool bias,
                              const std::string& suffix = "") {
  const Initializer initial = uniform_by_size(kind.name, hidden);
  const auto make = [&](const char* name, const Shape& shape) {
    return scope.parameter(name + suffix, shape, initial);
  };
  const int64_t rows = kind.gates * hidden;
  return {make("weight_ih", {rows, input}), make("weight_hh", {rows, hidden}),
          bias ? make("bias_ih", {rows}) : Tensor(), bias ? make("bias_hh", {rows}) : Tensor()};
}

std::vector<RecurrentWeights> make_layers(const Scope& scope, CellKind kind, int64_t input, int64_t hidden,
                                          const RNNOptions& options) {
  if (options.layers < 1) throw Error("{}: layers must be positive, not {}", kind.name, options.layers);
  std::vector<RecurrentWeights> weights;
  for (int64_t layer = 0; layer < options.layers; ++layer) {
    const std::string suffix = fmt::format("_l{}", layer);
    weights.push_back(make_weights(scope, kind, input, hidden, options.bias, suffix));
    if (options.bidirectional) {
      weights.push_back(make_weights(scope, kind, input, hidden, options.bias, suffix + "_reverse"));
    }
    input = options.bidirectional ? 2 * hidden : hidden;
  }
  return weights;
}

}  // namespace

LSTMCell::LSTMCell(const Scope& scope, int64_t input, int64_t hidden, const CellOptions& options)
    : weights(make_weights(scope, lstm_kind, input, hidden, options.bias)) {}

GRUCell::GRUCell(const Scope& scope, int64_t input, int64_t hidden, const CellOptions& options)
    : weights(make_weights(scope, gru_kind, input, hidden, options.bias)) {}

RNNCell::RNNCell(const Scope& scope, int64_t input, int64_t hidden, Nonlinearity nonlinearity,
                 const CellOptions& options)
    : weights(make_weights(scope, rnn_kind, input, hidden, options.bias)), nonlinearity(nonlinearity) {}

LSTM::LSTM(const Scope& scope, int64_t input, int64_t hidden, const RNNOptions& options)
    : weights(make_layers(scope, lstm_kind, input, hidden, options)), options{options.bidirectional, options.dropout} {}

GRU::GRU(const Scope& scope, int64_t input, int64_t hidden, const RNNOptions& options)
    : weights(make_layers(scope, gru_kind, input, hidden, options)), options{options.bidirectional, options.dropout} {}

RNN::RNN(const Scope& scope, int64_t input, int64_t hidden, Nonlinearity nonlinearity, const RNNOptions& options)
    : weights(make_layers(scope, rnn_kind, input, hidden, options)),
      options{options.bidirectional, options.dropout},
      nonlinearity(nonlinearity) {}

}  // namespace reel::nn
