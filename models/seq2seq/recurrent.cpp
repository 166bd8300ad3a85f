#include <reel/models/seq2seq/internal/pairs.h>
#include <reel/models/seq2seq/recurrent.h>
#include <reel/reel.h>

#include <algorithm>
#include <numeric>

namespace reel::seq2seq {
namespace {

using optim::Sequences;

RecurrentConfig checked(const RecurrentConfig& c) {
  if (std::min({c.source_vocab, c.target_vocab, c.hidden, c.layers}) < 1 || c.embedding < 0) {
    throw Error("seq2seq: sizes must be positive, not vocabularies {} and {}, hidden {}, layers {} and embedding {}",
                c.source_vocab, c.target_vocab, c.hidden, c.layers, c.embedding);
  }
  if (c.bidirectional && c.hidden % 2 != 0) {
    throw Error("seq2seq: the encoder's two directions share the hidden size, so it must be even, not {}", c.hidden);
  }
  if (c.window != 0 && !c.attention) throw Error("seq2seq: a window of {} needs attention", c.window);
  return c;
}

/// Under the names that PyTorch gives an LSTMCell or an LSTM, whichever such a decoder would be there.
std::vector<RecurrentWeights> make_decoder(const Scope& scope, const RecurrentConfig& c) {
  if (c.decoder == Decoder::plain) return nn::LSTM(scope / "decoder", c.hidden, c.hidden, {.layers = c.layers}).weights;
  const int64_t inputs = c.decoder == Decoder::bahdanau && !c.attention ? 1 : 2;
  std::vector cells{nn::LSTMCell(scope / "cell", inputs * c.hidden, c.hidden).weights};
  while (std::ssize(cells) < c.layers) {
    cells.push_back(nn::LSTMCell(scope / fmt::format("cell{}", cells.size()), c.hidden, c.hidden).weights);
  }
  return cells;
}

nn::Linear make_combine(const Scope& scope, const RecurrentConfig& c) {
  const int64_t inputs = c.attention ? 2 * c.hidden : c.hidden;
  if (c.decoder == Decoder::bahdanau) return {scope, inputs + c.hidden, 2 * c.hidden};
  return {scope, inputs, c.hidden};
}

/// [rows, hidden] each, but that there is no context without attention.
Tensor with_context(const Tensor& x, const Tensor& context) { return context.defined() ? cat({x, context}, 1) : x; }

std::vector<nn::Linear> make_output(const Scope& scope, const RecurrentConfig& c, const Tensor& table) {
  if (c.embedding == 0) return {nn::Linear(scope, c.hidden, c.target_vocab, {.tied_weight = table})};
  return {nn::Linear(scope / "0", c.hidden, c.embedding), nn::Linear(scope / "1", c.embedding, c.target_vocab)};
}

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

/// The tokens to predict, step by step with the longest rows first, so that padding is never computed on.
struct Predicted {
  std::vector<int64_t> order;      ///< the rows
  std::vector<int64_t> sizes;      ///< how many of them each step has
  std::vector<int64_t> positions;  ///< of the token before each, in the reordered [batch * time]

  Predicted(const std::vector<int64_t>& lengths, int64_t time) : order(lengths.size()) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t row) { return lengths[row]; });
    for (int64_t t = 0; t + 1 < lengths[order[0]]; ++t) {
      sizes.push_back(std::ranges::count_if(lengths, [&](int64_t length) { return t + 1 < length; }));
      for (int64_t row = 0; row < sizes.back(); ++row) positions.push_back(row * time + t);
    }
  }

  Sequences reordered(const Sequences& batch) const {
    return {index_select(batch.ids, 0, tensor(order)), index_select(batch.lengths, 0, tensor(order))};
  }
};

}  // namespace

RecurrentConfig luong_preset(int64_t hidden) { return {.hidden = hidden}; }

RecurrentConfig dot_preset(int64_t hidden) {
  return {.hidden = hidden,
          .layers = 2,
          .embedding = (hidden + 1) / 2,
          .bidirectional = false,
          .start_from_encoder = false,
          .decoder = Decoder::plain,
          .attention = nn::Score::dot};
}

RecurrentConfig bahdanau_preset(int64_t hidden) {
  return {.hidden = hidden, .decoder = Decoder::bahdanau, .attention = nn::Score::concat};
}

Recurrent::Input::Input(const Scope& scope, const std::string& side, int64_t vocab, const RecurrentConfig& c)
    : table(scope / (side + "_emb"), vocab, c.embedding > 0 ? c.embedding : c.hidden,
            {.init = init::normal(0, c.embedding > 0 ? 1 : 0.1)}),
      dropout_rate(c.dropout) {
  if (c.embedding > 0) projection.emplace(scope / (side + "_proj"), c.embedding, c.hidden);
}

Tensor Recurrent::Input::operator()(const Tensor& ids) const {
  const Tensor x = dropout(table(ids), dropout_rate);
  return projection ? (*projection)(x) : x;
}

Recurrent::Recurrent(const Scope& scope, const RecurrentConfig& c)
    : config_(checked(c)),
      source_(scope, "src", c.source_vocab, c),
      target_(scope, "tgt", c.target_vocab, c),
      encoder_(scope / "encoder", c.hidden, c.bidirectional ? c.hidden / 2 : c.hidden,
               {.layers = c.layers, .dropout = c.dropout, .bidirectional = c.bidirectional}),
      decoder_(make_decoder(scope, c)),
      combine_(make_combine(scope / "combine", c)),
      out_(make_output(scope / "out", c, target_.table.weight)) {
  if (c.attention) attention_.emplace(scope, c.hidden, c.hidden, nn::AttentionLayerOptions{*c.attention, c.window});
}

Recurrent::State Recurrent::encode(const Sequences& source) const {
  const auto [states, last] = encoder_(source_(source.ids), source.lengths);
  const Tensor zero = zeros({states.size(0), config_.hidden}, states.type());
  State state{attention_ ? attention_->remember(states, source.lengths) : nn::Memory(),
              std::vector(config_.layers, LSTMState{zero, zero}), zero};
  if (attention_ && !config_.start_from_encoder) return state;
  const std::vector<Tensor> h = chunk(last.h, config_.layers), c = chunk(last.c, config_.layers);
  for (int64_t i = 0; i < config_.layers; ++i) state.layers[i] = {cat(unbind(h[i]), 1), cat(unbind(c[i]), 1)};
  return state;
}

/// h [sentences * n, hidden] -> context [sentences * n, hidden] and weights [sentences * n, positions], or nothing
Attended Recurrent::attend(const Tensor& h, const nn::Memory& memory) const {
  if (!attention_) return {};
  const auto [context, weights] = (*attention_)(reshape(h, {memory.keys.size(0), -1, config_.hidden}), memory);
  return {flatten(context, 0, 1), flatten(weights, 0, 1)};
}

/// Luong et al. 2015, eq. 5. [rows, hidden] each -> [rows, hidden]
Tensor Recurrent::attentional_state(const Tensor& h, const Tensor& context) const {
  return dropout(tanh(combine_(with_context(h, context))), config_.dropout);
}

/// One step of the stacked LSTM. Returns the top layer's output.
Tensor Recurrent::recur(State& state, Tensor x) const {
  for (size_t i = 0; i < decoder_.size(); ++i) {
    state.layers[i] = lstm_cell(i == 0 ? x : dropout(x, config_.dropout), state.layers[i], decoder_[i]);
    x = state.layers[i].h;
  }
  return x;
}

/// One step of the decoder on x [rows, hidden]. Returns the attention weights.
Tensor Recurrent::advance(State& state, const Tensor& x) const {
  if (config_.decoder == Decoder::bahdanau) {  // Bahdanau et al. 2015, appendix A.2.2
    const auto [context, weights] = attend(state.layers.back().h, state.memory);
    const Tensor input = with_context(x, context);
    const std::vector<Tensor> halves = chunk(combine_(cat({recur(state, input), input}, 1)), 2, 1);
    state.attentional = dropout(maximum(halves[0], halves[1]), config_.dropout);
    return weights;
  }
  const Tensor h = recur(state, config_.decoder == Decoder::input_feeding ? cat({x, state.attentional}, 1) : x);
  const auto [context, weights] = attend(h, state.memory);
  state.attentional = attentional_state(h, context);
  return weights;
}

/// ids [tokens], of which step t takes the next `sizes[t]` -> their attentional states [tokens, hidden]
Tensor Recurrent::decode_stepwise(State state, const Tensor& ids, const std::vector<int64_t>& sizes) const {
  const Tensor x = target_(ids);
  const nn::Memory memory = state.memory;  // slices of slices would pass their gradients down the whole chain
  std::vector<Tensor> outputs;
  int64_t first = 0;
  for (int64_t size : sizes) {
    const auto head = [&](const Tensor& rows) { return slice(rows, 0, 0, size); };
    if (size < state.attentional.size(0)) state = transformed({memory, state.layers, state.attentional}, head, head);
    advance(state, slice(x, 0, first, first + size));
    outputs.push_back(state.attentional);
    first += size;
  }
  return cat(outputs);
}

/// The plain LSTM does not depend on attention, so each takes all the steps in one call.
Tensor Recurrent::decode_at_once(const State& state, const Sequences& inputs, const Tensor& positions) const {
  std::vector<Tensor> h0, c0;
  for (const auto& [h, c] : state.layers) h0.push_back(h), c0.push_back(c);
  const Tensor h = flatten(
      lstm(target_(inputs.ids), inputs.lengths, {stack(h0), stack(c0)}, decoder_, {.dropout = config_.dropout}).output,
      0, 1);
  const auto real = [&](const Tensor& x) { return x.defined() ? index_select(x, 0, positions) : x; };
  return attentional_state(real(h), real(attend(h, state.memory).context));
}

/// What the last layer reads.
Tensor Recurrent::features(const Tensor& states) const { return out_.size() == 1 ? states : out_.front()(states); }

Tensor Recurrent::loss(const Sequences& source, const Sequences& target, double label_smoothing) const {
  check_pairs(source, target);
  const Predicted predicted(target.lengths.to_vector<int64_t>(), target.ids.size(1));
  const auto [ids, lengths] = predicted.reordered(target);
  const Tensor positions = tensor(predicted.positions);
  const State start = encode(predicted.reordered(source));
  const Tensor states = config_.decoder != Decoder::plain
                            ? decode_stepwise(start, index_select(flatten(ids), 0, positions), predicted.sizes)
                            : decode_at_once(start, {ids, lengths - 1}, positions);
  return linear_cross_entropy(features(states), out_.back().weight, out_.back().bias,
                              index_select(flatten(ids), 0, positions + 1), {.label_smoothing = label_smoothing});
}

search::Prediction Recurrent::step(State& state, const Tensor& tokens) const {
  const Tensor weights = advance(state, target_(tokens));
  return {.log_probs = out_.back()(features(state.attentional)), .attention = weights, .logits = true};
}

Recurrent::State Recurrent::reorder(const State& state, const search::Selection& selection) {
  return transformed(
      state,
      [&](const Tensor& x) { return selection.sentences.defined() ? index_select(x, 0, selection.sentences) : x; },
      [&](const Tensor& x) { return index_select(x, 0, selection.rows); });
}

}  // namespace reel::seq2seq
