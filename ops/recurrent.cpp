#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/tape_state.h>
#include <reel/ops/dropout.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/recurrence.h>
#include <reel/ops/recurrent.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <algorithm>
#include <numeric>

namespace reel {
namespace {

using kernels::Cell;

Cell plain_cell(Nonlinearity nonlinearity) { return nonlinearity == Nonlinearity::tanh ? Cell::tanh : Cell::relu; }

/// Returns the hidden size.
int64_t check_weights(const char* op, Cell cell, const Tensor& x, const RecurrentWeights& w) {
  const OpCall call(w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh);
  check_floats(op, {x, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh});
  if (w.weight_ih.dim() != 2 || w.weight_hh.dim() != 2 || w.weight_hh.size(1) == 0) {
    throw Error("{}: weight_ih and weight_hh must be matrices, not {} and {}", op, w.weight_ih.shape(),
                w.weight_hh.shape());
  }
  if (x.size(-1) != w.weight_ih.size(1)) {
    throw Error("{}: the input has shape {}, but the weights take {} features", op, x.shape(), w.weight_ih.size(1));
  }
  const int64_t hidden = w.weight_hh.size(1);
  const int64_t rows = kernels::gate_count(cell) * hidden;
  check_shape(op, "weight_ih", w.weight_ih, {rows, x.size(-1)});
  check_shape(op, "weight_hh", w.weight_hh, {rows, hidden});
  check_shape(op, "bias_ih", w.bias_ih, {rows});
  check_shape(op, "bias_hh", w.bias_hh, {rows});
  return hidden;
}

/// Applies `f` to h and, for an LSTM, to c.
template <class F>
LSTMState each_part(Cell cell, const F& f) {
  return {f(&LSTMState::h), cell == Cell::lstm ? f(&LSTMState::c) : Tensor()};
}

LSTMState state_or_zeros(const char* op, Cell cell, const Tensor& x, const LSTMState& state, const Shape& shape) {
  check_floats(op, {x, state.h, state.c});
  return each_part(cell, [&](auto part) {
    check_shape(op, "the state", state.*part, shape);
    // A state from a tape that has ended is refused here, so that the error names this op.
    if (auto* tape = detail::TapeState::recording()) tape->node_of(op, state.*part);
    return (state.*part).defined() ? state.*part : zeros(shape, x.type());
  });
}

LSTMState one_step(const char* op, Cell cell, const Tensor& x, const LSTMState& state,
                   const RecurrentWeights& weights) {
  const OpCall call(x, state.h, state.c, weights.weight_ih);
  if (x.dim() != 2) throw Error("{}: the input must be [batch, input], not {}", op, x.shape());
  const int64_t batch = x.size(0);
  const int64_t hidden = check_weights(op, cell, x, weights);
  return recurrence(cell, x, {batch}, state_or_zeros(op, cell, x, state, {batch, hidden}), weights);
}

/// The real positions of a padded batch, step by step, with the longest rows first.
struct PackedBatch {
  std::vector<int64_t> sizes;       ///< how many rows each step has
  Tensor rows;                      ///< [batch]: the rows, longest first
  std::array<Tensor, 2> positions;  ///< for each direction, where in [batch * time] each packed position lies
  Tensor finals;                    ///< [batch]: where each row's last state lies in cat({initial states, steps})

  PackedBatch(const std::vector<int64_t>& lengths, int64_t time) {
    const int64_t batch = std::ssize(lengths);
    std::vector<int64_t> order(batch);
    std::vector<int64_t> last(batch);
    std::vector<int64_t> forward;
    std::vector<int64_t> backward;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t row) { return lengths[row]; });
    for (int64_t i = 0; i < batch; ++i) last[order[i]] = i;  // a row of length 0 keeps its initial state

    // There is always a first step, even if no row takes part in it.
    for (int64_t t = 0; t == 0 || (batch > 0 && t < lengths[order[0]]); ++t) {
      sizes.push_back(0);
      for (int64_t row : order) {
        if (t >= lengths[row]) break;
        last[row] = batch + std::ssize(forward);
        forward.push_back(row * time + t);
        backward.push_back(row * time + lengths[row] - 1 - t);
        ++sizes.back();
      }
    }
    rows = tensor(order);
    positions = {tensor(forward), tensor(backward)};
    finals = tensor(last);
  }
};

std::vector<int64_t> checked_lengths(const char* op, const Tensor& lengths, int64_t batch, int64_t time) {
  if (!lengths.defined()) return std::vector(batch, time);
  if (is_floating(lengths.dtype())) {
    throw Error("{}: lengths must be i64, not {}; a state comes after them", op, lengths.dtype());
  }
  check_dtype(op, "lengths", lengths, DType::i64);
  check_shape(op, "lengths", lengths, {batch});
  std::vector<int64_t> values = lengths.to_vector<int64_t>();
  for (int64_t length : values) {
    if (length < 0 || length > time) throw Error("{}: length {} is out of range for {} time steps", op, length, time);
  }
  return values;
}

/// One layer in one direction. x [batch * time, input], state [batch, hidden]
RecurrentOutput<LSTMState> one_way(Cell cell, const Tensor& x, const PackedBatch& packing, int64_t direction,
                                   const LSTMState& state, const RecurrentWeights& weights) {
  const Tensor& positions = packing.positions.at(direction);
  const LSTMState initial = each_part(cell, [&](auto part) { return index_select(state.*part, 0, packing.rows); });
  const LSTMState steps = recurrence(cell, index_select(x, 0, positions), packing.sizes, initial, weights);
  Tensor output = index_add(zeros({x.size(0), steps.h.size(1)}, x.type()), 0, positions, steps.h);
  const auto final_state = [&](auto part) {
    return index_select(cat({initial.*part, steps.*part}), 0, packing.finals);
  };
  return {std::move(output), each_part(cell, final_state)};
}

RecurrentOutput<LSTMState> all_steps(const char* op, Cell cell, Tensor x, const Tensor& lengths, const LSTMState& state,
                                     const std::vector<RecurrentWeights>& weights, const RecurrentOptions& options) {
  const OpCall call(x, state.h, state.c, weights.empty() ? x : weights[0].weight_ih);
  const int64_t directions = options.bidirectional ? 2 : 1;
  const int64_t count = std::ssize(weights);
  if (x.dim() != 3) throw Error("{}: the input must be [batch, time, input], not {}", op, x.shape());
  if (count == 0 || count % directions != 0) throw Error("{}: {} sets of weights do not make whole layers", op, count);
  check_probability(op, "dropout", options.dropout);
  const int64_t batch = x.size(0);
  const int64_t time = x.size(1);
  const int64_t hidden = check_weights(op, cell, x, weights[0]);
  const PackedBatch packing(checked_lengths(op, lengths, batch, time), time);
  const LSTMState initial = state_or_zeros(op, cell, x, state, {count, batch, hidden});

  // Run the layers in turn. Each reads the outputs of the one before, with both directions side by side.
  std::vector<LSTMState> finals;
  for (int64_t first = 0; first < count; first += directions) {
    const Tensor input = flatten(first == 0 ? x : dropout(x, options.dropout), 0, 1);
    std::vector<Tensor> outputs;
    for (int64_t i = first; i < first + directions; ++i) {
      if (check_weights(op, cell, x, weights[i]) != hidden) throw Error("{}: the layers' hidden sizes differ", op);
      const LSTMState start = each_part(cell, [&](auto part) { return select(initial.*part, 0, i); });
      const auto result = one_way(cell, input, packing, i - first, start, weights[i]);
      outputs.push_back(result.output);
      finals.push_back(result.state);
    }
    x = reshape(directions == 1 ? outputs[0] : cat(outputs, 1), {batch, time, directions * hidden});
  }
  const auto stack_finals = [&](auto part) {
    std::vector<Tensor> parts(count);
    std::ranges::transform(finals, parts.begin(), part);
    return stack(parts);
  };
  return {x, each_part(cell, stack_finals)};
}

}  // namespace

LSTMState lstm_cell(const Tensor& x, const LSTMState& state, const RecurrentWeights& weights) {
  return one_step("lstm_cell", Cell::lstm, x, state, weights);
}

Tensor gru_cell(const Tensor& x, const Tensor& state, const RecurrentWeights& weights) {
  return one_step("gru_cell", Cell::gru, x, {state}, weights).h;
}

Tensor rnn_cell(const Tensor& x, const Tensor& state, const RecurrentWeights& weights, Nonlinearity nonlinearity) {
  return one_step("rnn_cell", plain_cell(nonlinearity), x, {state}, weights).h;
}

RecurrentOutput<LSTMState> lstm(const Tensor& x, const Tensor& lengths, const LSTMState& state,
                                const std::vector<RecurrentWeights>& weights, const RecurrentOptions& options) {
  return all_steps("lstm", Cell::lstm, x, lengths, state, weights, options);
}

RecurrentOutput<Tensor> gru(const Tensor& x, const Tensor& lengths, const Tensor& state,
                            const std::vector<RecurrentWeights>& weights, const RecurrentOptions& options) {
  const auto result = all_steps("gru", Cell::gru, x, lengths, {state}, weights, options);
  return {result.output, result.state.h};
}

RecurrentOutput<Tensor> rnn(const Tensor& x, const Tensor& lengths, const Tensor& state,
                            const std::vector<RecurrentWeights>& weights, Nonlinearity nonlinearity,
                            const RecurrentOptions& options) {
  const auto result = all_steps("rnn", plain_cell(nonlinearity), x, lengths, {state}, weights, options);
  return {result.output, result.state.h};
}

}  // namespace reel
