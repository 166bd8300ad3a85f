#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/internal/recurrence.h>
#include <reel/ops/math.h>
#include <reel/ops/matmul.h>
#include <reel/ops/slice.h>

namespace reel {
namespace {

using kernels::Cell;
using kernels::Recurrence;

/// `from_x` and `from_h` are the two affine maps into the gates.
LSTMState reference_step(Cell cell, const Tensor& from_x, const Tensor& from_h, const LSTMState& state) {
  if (cell == Cell::tanh) return {tanh(from_x + from_h)};
  if (cell == Cell::relu) return {relu(from_x + from_h)};
  if (cell == Cell::lstm) {
    const std::vector<Tensor> gate = chunk(from_x + from_h, 4, 1);  // input, forget, candidate, output
    const Tensor c = sigmoid(gate[1]) * state.c + sigmoid(gate[0]) * tanh(gate[2]);
    return {sigmoid(gate[3]) * tanh(c), c};
  }
  const std::vector<Tensor> x = chunk(from_x, 3, 1);
  const std::vector<Tensor> h = chunk(from_h, 3, 1);
  const Tensor reset = sigmoid(x[0] + h[0]);
  const Tensor update = sigmoid(x[1] + h[1]);
  return {(1 - update) * tanh(x[2] + reset * h[2]) + update * state.h};
}

std::vector<Tensor> reference_recurrence(const Recurrence& r, const Tensor& from_x) {
  LSTMState state{r.h0, r.c0};
  std::vector<Tensor> h;
  std::vector<Tensor> c;
  int64_t first = 0;
  for (int64_t size : r.sizes) {
    state = {slice(state.h, 0, 0, size), r.cell == Cell::lstm ? slice(state.c, 0, 0, size) : Tensor()};
    state = reference_step(r.cell, slice(from_x, 0, first, first + size), linear(state.h, r.weight, r.bias), state);
    h.push_back(state.h);
    c.push_back(state.c);
    first += size;
  }
  return {cat(h), r.cell == Cell::lstm ? cat(c) : Tensor()};
}

/// The places in the list of inputs that `recurrence` records.
enum RecurrenceInput : size_t { from_x_input, h0_input, c0_input, weight_input, bias_input };

void differentiate_recurrence(Backward& b, const Recurrence& r, const kernels::RecurrenceTrace& trace) {
  const auto if_needed = [&](RecurrenceInput input) { return b.needs(input) ? b.accumulator(input) : Tensor(); };
  const auto [d_from_x, d_from_h, previous_h] = kernels::recurrence_gradient(
      r, trace, b.grad(0), r.cell == Cell::lstm ? b.grad(1) : Tensor(), if_needed(h0_input), if_needed(c0_input));
  b.add(from_x_input, d_from_x);
  add_product(b, weight_input, view::transposed(d_from_h), previous_h);  // one product for all the steps
  if (b.needs(bias_input)) b.add(bias_input, sum_to(d_from_h, b.shape(bias_input)));
}

}  // namespace

LSTMState recurrence(Cell cell, const Tensor& x, const std::vector<int64_t>& sizes, const LSTMState& initial,
                     const RecurrentWeights& weights) {
  // An LSTM's two biases only ever appear as a sum, which spares backward a pass over the gates.
  const auto or_zeros = [&](const Tensor& b) { return b.defined() ? b : zeros({weights.weight_hh.size(0)}, x.type()); };
  const bool is_lstm = cell == Cell::lstm;
  const Tensor bias_hh = or_zeros(weights.bias_hh);
  const Tensor bias = is_lstm ? Tensor() : bias_hh;
  const Tensor from_x = linear(x, weights.weight_ih, is_lstm ? or_zeros(weights.bias_ih) + bias_hh : weights.bias_ih);
  const char* name = is_lstm ? "lstm" : "gru";
  const Recurrence r{cell, sizes, initial.h, initial.c, weights.weight_hh, bias};
  if (kernels::gate_count(cell) == 1) return {reference_recurrence(r, from_x)[0]};  // there is nothing to fuse
  const Profiled profiled(name);
  const kernels::RecurrenceTrace trace = kernels::recurrence(r, from_x);

  const auto derivative = [cell, sizes](Backward& b, const Tensor& from_x, const Tensor& h0, const Tensor& c0,
                                        const Tensor& weight, const Tensor& bias, const Tensor& h, const Tensor& c,
                                        const Tensor& gates) {
    const Recurrence r{cell, sizes, h0, c0, weight, bias};
    if (b.recording()) return b.delegate(reference_recurrence(r, from_x));
    differentiate_recurrence(b, r, {h, c, gates});
  };
  const std::vector<Tensor> states =
      record(name, {from_x, r.h0, r.c0, r.weight, r.bias}, {trace.h, trace.c},
             saving(from_x, r.h0, r.c0, r.weight, r.bias, trace.h, trace.c, trace.gates), derivative);
  return {states[0], states[1]};
}

}  // namespace reel
