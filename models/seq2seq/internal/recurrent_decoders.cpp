// The three recurrent decoders. Their parameters have the names that PyTorch gives an LSTMCell or an LSTM.
#include <reel/models/seq2seq/internal/recurrent_decoders.h>
#include <reel/reel.h>

namespace reel::seq2seq::detail {
namespace {

/// [rows, hidden] each. There is no context without attention.
Tensor with_context(const Tensor& x, const Tensor& context) { return context.defined() ? cat({x, context}, 1) : x; }

int64_t context_size(const RecurrentConfig& c) { return c.attention ? c.hidden : 0; }

std::vector<RecurrentWeights> make_cells(const Scope& scope, int64_t input_size, const RecurrentConfig& c) {
  std::vector cells{nn::LSTMCell(scope / "cell", input_size, c.hidden).weights};
  while (std::ssize(cells) < c.layers) {
    cells.push_back(nn::LSTMCell(scope / fmt::format("cell{}", cells.size()), c.hidden, c.hidden).weights);
  }
  return cells;
}

/// Luong, Pham and Manning 2015, with input feeding (section 3.3).
class LuongDecoder : public RecurrentDecoder {
 public:
  LuongDecoder(const Scope& scope, const RecurrentConfig& c)
      : RecurrentDecoder(c),
        cells_(make_cells(scope, 2 * c.hidden, c)),
        combine_(scope / "combine", c.hidden + context_size(c), c.hidden) {}

  Tensor advance(State& state, const Tensor& x) const override {
    // The LSTM reads the token and the last attentional state.
    const Tensor h = recur(state, cat({x, state.attentional}, 1), cells_);
    // Its output attends, and joins the context (eq. 5).
    const auto [context, weights] = attend(h, state.memory);
    state.attentional = dropout(tanh(combine_(with_context(h, context))), dropout_rate_);
    return weights;
  }

 private:
  std::vector<RecurrentWeights> cells_;
  nn::Linear combine_;
};

/// Bahdanau, Cho and Bengio 2015, appendix A.2.2.
class BahdanauDecoder : public RecurrentDecoder {
 public:
  BahdanauDecoder(const Scope& scope, const RecurrentConfig& c)
      : RecurrentDecoder(c),
        cells_(make_cells(scope, c.hidden + context_size(c), c)),
        combine_(scope / "combine", 2 * c.hidden + context_size(c), 2 * c.hidden) {}

  Tensor advance(State& state, const Tensor& x) const override {
    // The last output attends, and the LSTM reads the token and that context.
    const auto [context, weights] = attend(state.layers.back().h, state.memory);
    const Tensor input = with_context(x, context);
    const Tensor h = recur(state, input, cells_);
    // A maxout layer joins all three.
    const std::vector<Tensor> halves = chunk(combine_(cat({h, input}, 1)), 2, 1);
    state.attentional = dropout(maximum(halves[0], halves[1]), dropout_rate_);
    return weights;
  }

 private:
  std::vector<RecurrentWeights> cells_;
  nn::Linear combine_;
};

/// Luong et al. 2015 without input feeding: the LSTM reads the tokens alone.
class PlainDecoder : public RecurrentDecoder {
 public:
  PlainDecoder(const Scope& scope, const RecurrentConfig& c)
      : RecurrentDecoder(c),
        layers_(nn::LSTM(scope / "decoder", c.hidden, c.hidden, {.layers = c.layers}).weights),
        combine_(scope / "combine", c.hidden + context_size(c), c.hidden) {}

  Tensor advance(State& state, const Tensor& x) const override {
    const Tensor h = recur(state, x, layers_);
    const auto [context, weights] = attend(h, state.memory);
    state.attentional = attentional_state(h, context);
    return weights;
  }

  /// The LSTM does not depend on attention, so each takes all the steps in one call.
  Tensor run(State state, const Steps& steps, const Embed& embed) const override {
    std::vector<Tensor> h0;
    std::vector<Tensor> c0;
    for (const LSTMState& layer : state.layers) {
      h0.push_back(layer.h);
      c0.push_back(layer.c);
    }
    const Tensor x = embed(steps.inputs.ids);
    const Tensor outputs =
        lstm(x, steps.inputs.lengths, {stack(h0), stack(c0)}, layers_, {.dropout = dropout_rate_}).output;
    const Tensor h = flatten(outputs, 0, 1);
    const auto real = [&](const Tensor& rows) {
      return rows.defined() ? index_select(rows, 0, steps.positions) : rows;
    };
    return attentional_state(real(h), real(attend(h, state.memory).context));
  }

 private:
  Tensor attentional_state(const Tensor& h, const Tensor& context) const {
    return dropout(tanh(combine_(with_context(h, context))), dropout_rate_);
  }

  std::vector<RecurrentWeights> layers_;
  nn::Linear combine_;
};

}  // namespace

/// h [sentences * n, hidden] -> context [sentences * n, hidden] and weights [sentences * n, positions], or nothing
Attended RecurrentDecoder::attend(const Tensor& h, const nn::Memory& memory) const {
  if (!attention) return {};
  const auto [context, weights] = (*attention)(reshape(h, {memory.keys.size(0), -1, h.size(1)}), memory);
  return {flatten(context, 0, 1), flatten(weights, 0, 1)};
}

/// One step of a stacked LSTM. Returns the top layer's output.
Tensor RecurrentDecoder::recur(State& state, Tensor x, const std::vector<RecurrentWeights>& cells) const {
  for (size_t i = 0; i < cells.size(); ++i) {
    state.layers[i] = lstm_cell(i == 0 ? x : dropout(x, dropout_rate_), state.layers[i], cells[i]);
    x = state.layers[i].h;
  }
  return x;
}

Tensor RecurrentDecoder::run(State state, const Steps& steps, const Embed& embed) const {
  const Tensor x = embed(index_select(flatten(steps.inputs.ids), 0, steps.positions));
  const nn::Memory memory = state.memory;  // slices of slices would pass their gradients down the whole chain
  std::vector<Tensor> outputs;
  int64_t first = 0;
  for (int64_t size : steps.sizes) {
    const auto head = [&](const Tensor& rows) { return slice(rows, 0, 0, size); };
    if (size < state.attentional.size(0)) state = transformed({memory, state.layers, state.attentional}, head, head);
    advance(state, slice(x, 0, first, first + size));
    outputs.push_back(state.attentional);
    first += size;
  }
  return cat(outputs);
}

std::unique_ptr<RecurrentDecoder> make_decoder(const Scope& scope, const RecurrentConfig& config) {
  if (config.decoder == Decoder::input_feeding) return std::make_unique<LuongDecoder>(scope, config);
  if (config.decoder == Decoder::bahdanau) return std::make_unique<BahdanauDecoder>(scope, config);
  return std::make_unique<PlainDecoder>(scope, config);
}

}  // namespace reel::seq2seq::detail
