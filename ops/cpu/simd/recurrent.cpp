#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/gemm.h>
#include <reel/ops/cpu/recurrent.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/recurrent.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/rows.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

// In the four functions on one row, n is the hidden size, and `carried` is the part of the previous state that passes
// the gates: c for an LSTM, h for a GRU. `gates` comes in holding the product of the previous h and the weight.

template <class T>
void lstm_row(int64_t n, const T* from_x, const T* carried, T* gates, T* h, T* c) {
  for (auto at : Blocks<T>(n)) {
    const auto input = [&](int64_t k) { return at.load(from_x + k * n) + at.load(gates + k * n); };
    const auto i = vec::sigmoid(input(0));
    const auto f = vec::sigmoid(input(1));
    const auto g = vec::tanh(input(2));
    const auto o = vec::sigmoid(input(3));
    const auto cell = f * at.load(carried) + i * g;
    at.store(gates, i);
    at.store(gates + n, f);
    at.store(gates + 2 * n, g);
    at.store(gates + 3 * n, o);
    at.store(c, cell);
    at.store(h, o * vec::tanh(cell));
  }
}

template <class T>
void gru_row(int64_t n, const T* from_x, const T* bias, const T* carried, T* gates, T* h) {
  for (auto at : Blocks<T>(n)) {
    const auto from_h = [&](int64_t k) { return at.load(gates + k * n) + at.load(bias + k * n); };
    const auto r = vec::sigmoid(at.load(from_x) + from_h(0));
    const auto z = vec::sigmoid(at.load(from_x + n) + from_h(1));
    const auto term = from_h(2);
    const auto candidate = vec::tanh(at.load(from_x + 2 * n) + r * term);
    at.store(gates, r);
    at.store(gates + n, z);
    at.store(gates + 2 * n, term);
    at.store(gates + 3 * n, candidate);
    at.store(h, candidate + z * (at.load(carried) - candidate));
  }
}

template <class T>
void lstm_row_gradient(int64_t n, const T* gates, const T* carried, const T* c, const T* d_h, const T* d_c, T* d_gates,
                       T* d_carried) {
  const auto one = splat<T>(1);
  for (auto at : Blocks<T>(n)) {
    const auto i = at.load(gates);
    const auto f = at.load(gates + n);
    const auto g = at.load(gates + 2 * n);
    const auto o = at.load(gates + 3 * n);
    const auto squashed = vec::tanh(at.load(c));
    const auto dh = at.load(d_h);
    const auto dc = at.load(d_c) + dh * o * (one - squashed * squashed);
    at.store(d_gates, dc * g * i * (one - i));
    at.store(d_gates + n, dc * at.load(carried) * f * (one - f));
    at.store(d_gates + 2 * n, dc * i * (one - g * g));
    at.store(d_gates + 3 * n, dh * squashed * o * (one - o));
    at.store(d_carried, at.load(d_carried) + dc * f);
  }
}

template <class T>
void gru_row_gradient(int64_t n, const T* gates, const T* carried, const T* d_h, T* d_from_x, T* d_from_h,
                      T* d_carried) {
  const auto one = splat<T>(1);
  for (auto at : Blocks<T>(n)) {
    const auto r = at.load(gates);
    const auto z = at.load(gates + n);
    const auto term = at.load(gates + 2 * n);
    const auto candidate = at.load(gates + 3 * n);
    const auto dh = at.load(d_h);
    const auto dn = dh * (one - z) * (one - candidate * candidate);
    const auto dr = dn * term * r * (one - r);
    const auto dz = dh * (at.load(carried) - candidate) * z * (one - z);
    at.store(d_from_x, dr);
    at.store(d_from_x + n, dz);
    at.store(d_from_x + 2 * n, dn);
    at.store(d_from_h, dr);
    at.store(d_from_h + n, dz);
    at.store(d_from_h + 2 * n, dn * r);
    at.store(d_carried, at.load(d_carried) + dh * z);
  }
}

/// One step's rows of the tensors that hold all the steps.
struct Step {
  int64_t first;
  int64_t size;
  int64_t previous_first;  ///< negative at the first step

  Tensor of(const Tensor& all) const { return view::sliced(all, 0, first, size); }
  Tensor before(const Tensor& initial, const Tensor& all) const {
    return previous_first < 0 ? view::sliced(initial, 0, 0, size) : view::sliced(all, 0, previous_first, size);
  }
};

template <class T>
RecurrenceTrace run(const Recurrence& r, const Tensor& from_x) {
  const bool is_lstm = r.cell == Cell::lstm;
  const int64_t rows = from_x.size(0);
  const int64_t width = from_x.size(1);
  const int64_t n = r.weight.size(1);
  const auto make = [&](int64_t columns) { return empty({rows, columns}, from_x.type()); };
  RecurrenceTrace trace{make(n), is_lstm ? make(n) : Tensor(), make(4 * n)};
  const Tensor bias = is_lstm ? Tensor() : dense(r.bias);
  const Tensor carried0 = dense(is_lstm ? r.c0 : r.h0);
  T* gates = writable<T>(trace.gates);
  T* h = writable<T>(trace.h);
  T* c = is_lstm ? writable<T>(trace.c) : nullptr;

  Step step{0, 0, -1};
  for (int64_t size : r.sizes) {
    step.size = size;
    gemm(step.before(r.h0, trace.h), view::transposed(r.weight), view::sliced(step.of(trace.gates), 1, 0, width),
         false);
    const Tensor carried = step.before(carried0, is_lstm ? trace.c : trace.h);
    each_row(carried, 24, [=, &bias, inputs = from_x.data<T>(), states = carried.data<T>()](int64_t i) {
      const int64_t row = step.first + i;
      const T* x = inputs + row * width;
      const T* state = states + i * n;
      if (is_lstm) return lstm_row(n, x, state, gates + row * 4 * n, h + row * n, c + row * n);
      gru_row(n, x, bias.data<T>(), state, gates + row * 4 * n, h + row * n);
    });
    step = {step.first + size, 0, step.first};
  }
  return trace;
}

/// `d_h` and `d_c` are copies, into which each step adds the gradient of the state before it.
template <class T>
RecurrenceGradients run_back(const Recurrence& r, const RecurrenceTrace& trace, const Tensor& d_h, const Tensor& d_c,
                             const Tensor& d_h0, const Tensor& d_c0) {
  const bool is_lstm = r.cell == Cell::lstm;
  const int64_t rows = d_h.size(0);
  const int64_t width = r.weight.size(0);
  const int64_t n = r.weight.size(1);
  const auto make = [&](int64_t columns) { return empty({rows, columns}, d_h.type()); };
  RecurrenceGradients d{make(width), {}, make(n)};
  d.from_h = is_lstm ? d.from_x : make(width);
  T* d_from_x = writable<T>(d.from_x);
  T* d_from_h = writable<T>(d.from_h);
  const T* all_gates = trace.gates.data<T>();
  const T* all_dh = d_h.data<T>();
  const T* all_c = is_lstm ? trace.c.data<T>() : nullptr;
  const T* all_dc = is_lstm ? d_c.data<T>() : nullptr;
  const Tensor carried0 = dense(is_lstm ? r.c0 : r.h0);
  const Tensor& wanted = is_lstm ? d_c0 : d_h0;
  const Tensor d_carried0 = wanted.defined() ? wanted : zeros_like(carried0);

  int64_t first = rows;
  for (int64_t t = std::ssize(r.sizes) - 1; t >= 0; --t) {
    first -= r.sizes[t];
    const Step step{first, r.sizes[t], t == 0 ? -1 : first - r.sizes[t - 1]};
    const Tensor carried = step.before(carried0, is_lstm ? trace.c : trace.h);
    T* d_carried = writable<T>(step.before(d_carried0, is_lstm ? d_c : d_h));
    each_row(carried, 12, [=, states = carried.data<T>()](int64_t i) {
      const int64_t row = step.first + i;
      const T* gates = all_gates + row * 4 * n;
      const T* state = states + i * n;
      const T* dh = all_dh + row * n;
      T* d_gates = d_from_x + row * width;
      if (is_lstm) {
        lstm_row_gradient(n, gates, state, all_c + row * n, dh, all_dc + row * n, d_gates, d_carried + i * n);
      } else {
        gru_row_gradient(n, gates, state, dh, d_gates, d_from_h + row * width, d_carried + i * n);
      }
    });
    if (t > 0 || d_h0.defined()) gemm(step.of(d.from_h), r.weight, step.before(d_h0, d_h), true);
    copy(step.before(r.h0, trace.h), step.of(d.previous_h));
  }
  return d;
}

RecurrenceTrace forward(const Recurrence& r, const Tensor& from_x) {
  return from_x.dtype() == DType::f32 ? run<float>(r, from_x) : run<double>(r, from_x);
}

RecurrenceGradients backward(const Recurrence& r, const RecurrenceTrace& trace, const Tensor& d_h, const Tensor& d_c,
                             const Tensor& d_h0, const Tensor& d_c0) {
  return (d_h.dtype() == DType::f32 ? run_back<float> : run_back<double>)(r, trace, d_h, d_c, d_h0, d_c0);
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(forward);
RecurrenceTrace recurrence(const Recurrence& r, const Tensor& from_x) { return REEL_DISPATCH(forward)(r, from_x); }

HWY_EXPORT(backward);
RecurrenceGradients recurrence_gradient(const Recurrence& r, const RecurrenceTrace& trace, const Tensor& d_h,
                                        const Tensor& d_c, const Tensor& d_h0, const Tensor& d_c0) {
  return REEL_DISPATCH(backward)(r, trace, clone(d_h), d_c.defined() ? clone(d_c) : d_c, d_h0, d_c0);
}

}  // namespace reel::kernels
#endif
