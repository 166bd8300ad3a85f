#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/softmax.h>

#include <cmath>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/softmax.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/rows.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// Probabilities that the caller sees are `Exact`, however small. Those that only go into a sum need not be.
template <bool Exact, class T>
HWY_INLINE void softmax_of_row(const T* x, int64_t n, T* y) {
  const T shift = shift_of(x, n);
  const double total = sum_over<T>(n, [=](Block<T> block) {
    const auto shifted = block.load(x, -infinity<T>) - splat<T>(shift);
    const auto e = Exact ? vec::exact_exp_nonpositive(shifted) : vec::exp_nonpositive(shifted);
    block.store(y, e);
    return e;
  });
  const auto scale = splat<T>(1 / nonzero(total));
  for (auto block : Blocks<T>(n)) block.store(y, block.load(y) * scale);
}

template <class T>
HWY_INLINE void softmax_gradient_of_row(const T* g, const T* y, int64_t n, T* dx) {
  const auto mean = splat<T>(sum_over<T>(n, [=](Block<T> block) { return block.load(g) * block.load(y); }));
  for (auto block : Blocks<T>(n)) block.store(dx, block.load(y) * (block.load(g) - mean));
}

void softmax(const Tensor& input, const Tensor& output) {
  with_float(input.dtype(), [&]<class T>() {
    each_row(input, 6, [n = input.size(-1), in = input.data<T>(), out = writable<T>(output)](int64_t row) {
      softmax_of_row<true>(in + row * n, n, out + row * n);
    });
  });
}

/// The softmax of `x` or, given the probabilities, its gradient under `x`.
void rows_in_place(DType dtype, void* x, const void* probabilities, int64_t rows, int64_t n, int64_t stride) {
  with_float(dtype, [&]<class T>() {
    const T* y = static_cast<const T*>(probabilities);
    for (int64_t at = 0; at < rows * stride; at += stride) {
      T* row = static_cast<T*>(x) + at;
      if (y) {
        softmax_gradient_of_row(row, y + at, n, row);
      } else {
        softmax_of_row<false>(row, n, row);
      }
    }
  });
}

void log_softmax(const Tensor& input, const Tensor& output) {
  with_float(input.dtype(), [&]<class T>() {
    each_row(input, 6, [n = input.size(-1), in = input.data<T>(), out = writable<T>(output)](int64_t row) {
      const T* x = in + row * n;
      const T shift = shift_of(x, n);
      const double total = sum_over<T>(n, [=](Block<T> block) { return shifted_exp(block, x, shift); });
      const auto log_total = splat<T>(std::log(nonzero(total)));
      for (auto block : Blocks<T>(n)) block.store(out + row * n, block.load(x) - splat<T>(shift) - log_total);
    });
  });
}

void softmax_gradient(const Tensor& upstream, const Tensor& probabilities, const Tensor& output) {
  with_float(output.dtype(), [&]<class T>() {
    each_row(output, 2, [&, n = output.size(-1), out = writable<T>(output)](int64_t row) {
      softmax_gradient_of_row(upstream.data<T>() + row * n, probabilities.data<T>() + row * n, n, out + row * n);
    });
  });
}

void log_softmax_gradient(const Tensor& upstream, const Tensor& log_probs, const Tensor& output) {
  with_float(output.dtype(), [&]<class T>() {
    const T* gs = upstream.data<T>();
    const T* ys = log_probs.data<T>();
    each_row(output, 6, [=, n = output.size(-1), out = writable<T>(output)](int64_t row) {
      const T* g = gs + row * n;
      const T* y = ys + row * n;
      T* dx = out + row * n;
      if (std::all_of(y, y + n, [](T v) { return v == -infinity<T>; })) {
        std::fill_n(dx, n, 0);
        return;
      }
      const auto total = splat<T>(sum_over<T>(n, [=](Block<T> block) { return block.load(g); }));
      for (auto block : Blocks<T>(n)) {
        block.store(dx, hn::NegMulAdd(vec::exact_exp_nonpositive(block.load(y)), total, block.load(g)));
      }
    });
  });
}

/// The shifted logit's mean under the smoothed target. A weight of 0 must not meet a -inf.
template <class T>
double expected_logit(const T* x, int64_t n, T shift, int64_t target, double smoothing) {
  const double at_target = smoothing < 1 ? (1 - smoothing) * (double{x[target]} - shift) : 0;
  if (smoothing == 0) return at_target;
  const auto weight = splat<T>(smoothing / static_cast<double>(n));
  return at_target + sum_over<T>(n, [=](Block<T> block) { return weight * (block.load(x) - splat<T>(shift)); });
}

void cross_entropy(const Tensor& logits, const Tensor& targets, CrossEntropy options, const Losses& result) {
  with_float(logits.dtype(), [&]<class T>() {
    T* losses = writable<T>(result.losses);
    auto* normalisers = writable<double>(result.normalisers);
    each_row(logits, 6, [&, n = logits.size(1), target = targets.data<int64_t>()](int64_t row) {
      if (target[row] == options.ignored) return;
      const T* x = logits.data<T>() + row * n;
      const T shift = shift_of(x, n);
      const double total = sum_over<T>(n, [=](Block<T> block) { return shifted_exp(block, x, shift); });
      losses[row] =
          static_cast<T>(std::log(nonzero(total)) - expected_logit(x, n, shift, target[row], options.smoothing));
      normalisers[2 * row] = shift;
      normalisers[2 * row + 1] = total;
    });
  });
}

struct Exponentiated {
  double total;  ///< of the row's new values
  double cross_entropy;
};

/// Turns a row of logits into its probabilities times their total.
template <class T>
HWY_INLINE Exponentiated exponentiate(T* x, int64_t n, int64_t target, double smoothing) {
  const T shift = shift_of(x, n);
  const double expected = expected_logit(x, n, shift, target, smoothing);
  const double total = sum_over<T>(n, [=](Block<T> block) {
    const auto e = shifted_exp<T>(block, x, shift);
    block.store(x, e);
    return e;
  });
  return {total, std::log(nonzero(total)) - expected};
}

void cross_entropy_in_place(const Tensor& logits, const Tensor& targets, const Tensor& upstream, double smoothing,
                            const Tensor& output) {
  with_float(logits.dtype(), [&]<class T>() {
    T* rows = writable<T>(logits);
    T* losses = writable<T>(output);
    each_row(logits, 8, [&, n = logits.size(1), target = targets.data<int64_t>()](int64_t row) {
      T* x = rows + row * n;
      const auto [total, loss] = exponentiate(x, n, target[row], smoothing);
      losses[row] = static_cast<T>(loss);
      if (!upstream.defined() || total == 0) return;
      const double g = upstream.data<T>()[row];
      const auto scale = splat<T>(g / total);
      const auto uniform = splat<T>(g * smoothing / static_cast<double>(n));
      for (auto block : Blocks<T>(n)) block.store(x, scale * block.load(x) - uniform);
      x[target[row]] -= static_cast<T>(g * (1 - smoothing));
    });
  });
}

/// With p = softmax(x), q = softmax(y) and d = x - y, the two divergences sum to D = E_p[d] - E_q[d]. Its gradient is
/// p (d - E_p[d]) + (p - q) for x, and the negative of q (d - E_q[d]) + (p - q) for y.
template <class T>
HWY_INLINE void consistency_of_pair(T* x, int64_t n, int64_t target, const T* g, double smoothing, double alpha, T* d,
                                    T* losses) {
  T* y = x + n;
  for (auto block : Blocks<T>(n)) {
    const auto is_same = block.load(x) == block.load(y);  // as two -inf are
    block.store(d, hn::IfThenZeroElse(is_same, block.load(x) - block.load(y)));
  }
  const Exponentiated first = exponentiate(x, n, target, smoothing);
  const Exponentiated second = exponentiate(y, n, target, smoothing);
  const auto mean_of_d = [=](const T* weights, double total) {
    return sum_over<T>(n, [=](Block<T> block) { return block.load(weights) * block.load(d); }) / nonzero(total);
  };
  const double under_p = mean_of_d(x, first.total);
  const double under_q = mean_of_d(y, second.total);
  losses[0] = static_cast<T>(first.cross_entropy + alpha / 4 * (under_p - under_q));
  losses[1] = static_cast<T>(second.cross_entropy + alpha / 4 * (under_p - under_q));
  if (!g || first.total == 0 || second.total == 0) return;

  const auto of_entropy = splat<T>(*g);
  const auto of_divergence = splat<T>(*g * alpha / 2);  // both rows' losses have it
  const auto uniform = splat<T>(*g * smoothing / static_cast<double>(n));
  for (auto block : Blocks<T>(n)) {
    const auto p = block.load(x) * splat<T>(1 / first.total);
    const auto q = block.load(y) * splat<T>(1 / second.total);
    block.store(x, of_entropy * p - uniform + of_divergence * (p * (block.load(d) - splat<T>(under_p)) + (p - q)));
    block.store(y, of_entropy * q - uniform - of_divergence * (q * (block.load(d) - splat<T>(under_q)) + (p - q)));
  }
  x[target] -= static_cast<T>(*g * (1 - smoothing));
  y[target] -= static_cast<T>(*g * (1 - smoothing));
}

void consistency_in_place(const Tensor& logits, const Tensor& targets, const Tensor& upstream, double smoothing,
                          double alpha, const Tensor& output) {
  with_float(logits.dtype(), [&]<class T>() {
    constexpr int64_t cost_of_a_class = 24;
    const int64_t n = logits.size(1);
    T* rows = writable<T>(logits);
    T* losses = writable<T>(output);
    parallel_for(logits.size(0) / 2, cost_of_a_class * n, [&](int64_t begin, int64_t end) {
      std::vector<T> differences(n);
      for (int64_t row = 2 * begin; row < 2 * end; row += 2) {
        const T* g = upstream.defined() ? upstream.data<T>() + row : nullptr;
        consistency_of_pair(rows + row * n, n, targets.data<int64_t>()[row], g, smoothing, alpha, differences.data(),
                            losses + row);
      }
    });
  });
}

void cross_entropy_gradient(const Tensor& upstream, const Tensor& logits, const Tensor& targets,
                            const Tensor& normalisers, CrossEntropy options, const Tensor& output) {
  with_float(logits.dtype(), [&]<class T>() {
    each_row(logits, 6, [&, n = logits.size(1), out = writable<T>(output)](int64_t row) {
      const T* x = logits.data<T>() + row * n;
      const T shift = static_cast<T>(normalisers.data<double>()[2 * row]);
      T* dx = out + row * n;
      const double g = upstream.data<T>()[row];
      const double total = normalisers.data<double>()[2 * row + 1];
      if (total == 0) {  // ignored, or all -inf
        std::fill_n(dx, n, 0);
        return;
      }
      const auto scale = splat<T>(g / total);
      const auto uniform = splat<T>(g * options.smoothing / static_cast<double>(n));
      for (auto block : Blocks<T>(n)) block.store(dx, scale * shifted_exp(block, x, shift) - uniform);
      dx[targets.data<int64_t>()[row]] -= static_cast<T>(g * (1 - options.smoothing));
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(softmax);
Tensor softmax(const Tensor& x) {
  Tensor y = empty(x.shape(), x.type());
  REEL_DISPATCH(softmax)(dense(x), y);
  return y;
}

HWY_EXPORT(log_softmax);
Tensor log_softmax(const Tensor& x) {
  Tensor y = empty(x.shape(), x.type());
  REEL_DISPATCH(log_softmax)(dense(x), y);
  return y;
}

HWY_EXPORT(softmax_gradient);
Tensor softmax_gradient(const Tensor& g, const Tensor& y) {
  Tensor dx = empty(y.shape(), y.type());
  REEL_DISPATCH(softmax_gradient)(dense(g), dense(y), dx);
  return dx;
}

HWY_EXPORT(log_softmax_gradient);
Tensor log_softmax_gradient(const Tensor& g, const Tensor& y) {
  Tensor dx = empty(y.shape(), y.type());
  REEL_DISPATCH(log_softmax_gradient)(dense(g), dense(y), dx);
  return dx;
}

HWY_EXPORT(rows_in_place);
template <class T>
void softmax_in_place(T* x, int64_t rows, int64_t size, int64_t stride) {
  REEL_DISPATCH(rows_in_place)(dtype_of<T>, x, nullptr, rows, size, stride);
}
template void softmax_in_place(float*, int64_t, int64_t, int64_t);
template void softmax_in_place(double*, int64_t, int64_t, int64_t);

template <class T>
void softmax_gradient_in_place(T* g, const T* y, int64_t rows, int64_t size, int64_t stride) {
  REEL_DISPATCH(rows_in_place)(dtype_of<T>, g, y, rows, size, stride);
}
template void softmax_gradient_in_place(float*, const float*, int64_t, int64_t, int64_t);
template void softmax_gradient_in_place(double*, const double*, int64_t, int64_t, int64_t);

HWY_EXPORT(cross_entropy);
Losses cross_entropy(const Tensor& logits, const Tensor& targets, CrossEntropy options) {
  Losses result{zeros(targets.shape(), logits.type()), zeros({targets.numel(), 2}, DType::f64)};
  REEL_DISPATCH(cross_entropy)(dense(logits), dense(targets), options, result);
  return result;
}

HWY_EXPORT(cross_entropy_in_place);
void cross_entropy_in_place(const Tensor& logits, const Tensor& targets, const Tensor& g, double smoothing,
                            const Tensor& losses) {
  REEL_DISPATCH(cross_entropy_in_place)(logits, targets, g, smoothing, losses);
}

HWY_EXPORT(consistency_in_place);
void consistency_in_place(const Tensor& logits, const Tensor& targets, const Tensor& g, double smoothing, double alpha,
                          const Tensor& losses) {
  REEL_DISPATCH(consistency_in_place)(logits, targets, g, smoothing, alpha, losses);
}

HWY_EXPORT(cross_entropy_gradient);
Tensor cross_entropy_gradient(const Tensor& g, const Tensor& logits, const Tensor& targets, const Tensor& normalisers,
                              CrossEntropy options) {
  Tensor dx = empty(logits.shape(), logits.type());
  REEL_DISPATCH(cross_entropy_gradient)(dense(g), dense(logits), dense(targets), normalisers, options, dx);
  return dx;
}

}  // namespace reel::kernels
#endif
