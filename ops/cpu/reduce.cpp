// A long reduction goes in pieces of a fixed size: threads share them, and their count changes no bit.
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/fold.h>
#include <reel/ops/cpu/reduce.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace reel::kernels {
namespace {

/// The matrix that starts at element `first` of a contiguous `x`.
FoldedMatrix matrix_at(const Tensor& x, int64_t first, int64_t rows, int64_t columns, int64_t stride) {
  return {x.dtype(), detail::Access::bytes(x) + first * element_size(x.dtype()), rows, columns, stride};
}

/// x [outer, n, 1]
Tensor fold_rows(Fold fold, const Tensor& x) {
  constexpr int64_t piece = 16384;
  constexpr int64_t cost_of_a_row = 8;
  const int64_t outer = x.size(0);
  const int64_t n = x.size(1);
  const int64_t pieces = std::max<int64_t>((n + piece - 1) / piece, 1);
  Tensor y = empty({outer, pieces, 1}, DType::f64);
  parallel_for(outer * pieces, n / pieces + cost_of_a_row, [&, out = writable<double>(y)](int64_t begin, int64_t end) {
    if (pieces == 1) return fold_each_row(fold, matrix_at(x, begin * n, end - begin, n, n), out + begin);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t start = i % pieces * piece;
      fold_each_row(fold, matrix_at(x, i / pieces * n + start, 1, std::min(piece, n - start), n), out + i);
    }
  });
  return pieces == 1 ? y : fold_rows(merging(fold), y);
}

/// Many short rows [n, inner] are taken several to a longer one, whose parts are then folded in turn.
void fold_narrow_columns(Fold fold, const Tensor& x, int64_t first, int64_t n, int64_t inner, double* results) {
  constexpr int64_t joined = 32;
  constexpr int64_t widest = most_folded_columns / joined;
  if (inner > widest || n < 4 * joined) return fold_each_column(fold, matrix_at(x, first, n, inner, inner), results);
  std::array<double, (joined + 1) * widest> parts;
  const int64_t rest = n % joined;
  fold_each_column(fold, matrix_at(x, first, n / joined, joined * inner, joined * inner), parts.data());
  fold_each_column(fold, matrix_at(x, first + (n - rest) * inner, rest, inner, inner), &parts[joined * inner]);
  fold_each_column(merging(fold), {DType::f64, parts.data(), joined + 1, inner, inner}, results);
}

/// Runs down strips of columns, whose totals stay in the first-level cache.
Tensor fold_columns(Fold fold, const Tensor& x) {
  constexpr int64_t strip = most_folded_columns;
  constexpr int64_t piece = 1 << 14;   // elements
  constexpr int64_t fewest_rows = 64;  // in a piece, so that merging the pieces costs little
  const int64_t outer = x.size(0);
  const int64_t n = x.size(1);
  const int64_t inner = x.size(2);
  const int64_t width = std::clamp<int64_t>(inner, 1, strip);
  const int64_t strips = (inner + strip - 1) / strip;
  const int64_t height = std::max(piece / width, fewest_rows);
  const int64_t pieces = std::max<int64_t>((n + height - 1) / height, 1);
  Tensor y = empty({outer, pieces, inner}, DType::f64);
  auto* out = writable<double>(y);
  parallel_for(outer * pieces * strips, std::min(n, height) * width, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t result = i / strips;
      const int64_t left = i % strips * strip;
      const int64_t top = result % pieces * height;
      const int64_t first = (result / pieces * n + top) * inner + left;
      const int64_t rows = std::min(height, n - top);
      double* totals = out + result * inner + left;
      if (strips == 1) {
        fold_narrow_columns(fold, x, first, rows, inner, totals);
      } else {
        fold_each_column(fold, matrix_at(x, first, rows, std::min(strip, inner - left), inner), totals);
      }
    }
  });
  return pieces == 1 ? y : fold_columns(merging(fold), y);
}

Tensor folded(Fold fold, const Tensor& x) { return x.size(2) == 1 ? fold_rows(fold, x) : fold_columns(fold, x); }

Tensor norms(const Tensor& x) {
  constexpr double least_accurate = 1e-290;  // in a smaller sum, squares may have underflowed
  const int64_t n = x.size(1);
  const int64_t inner = x.size(2);
  const bool can_leave_range = x.dtype() == DType::f64;
  Tensor y = folded(Fold::sum_of_squares, x);
  auto* out = writable<double>(y);
  for (int64_t i = 0, count = y.numel(); i < count; ++i) {
    const bool is_out_of_range = can_leave_range && (std::isinf(out[i]) || out[i] < least_accurate);
    out[i] = std::sqrt(out[i]);
    if (!is_out_of_range) continue;
    out[i] = 0;  // again, the slow way, which squares nothing
    const double* first = x.data<double>() + i / inner * n * inner + i % inner;
    for (int64_t k = 0; k < n; ++k) out[i] = std::hypot(out[i], first[k * inner]);
  }
  return y;
}

Tensor reduce_floats(Reducer op, const Tensor& x) {
  if (op == Reducer::norm) return norms(x);
  if (op == Reducer::sum_of_sizes) return folded(Fold::sum_of_sizes, x);
  if (op == Reducer::product) return folded(Fold::product, x);
  if (op == Reducer::max) return folded(Fold::max, x);
  if (op == Reducer::min) return folded(Fold::min, x);
  Tensor y = folded(Fold::sum, x);
  if (op == Reducer::mean) scale(y, 1 / static_cast<double>(x.size(1)), y);
  return y;
}

/// Folds in i64. `row(first, n)` folds a whole contiguous row.
template <class T, class Step, class Row>
Tensor fold_to_integers(const Tensor& x, int64_t identity, Step step, Row row) {
  const int64_t n = x.size(1);
  const int64_t inner = x.size(2);
  Tensor y = empty({x.size(0), inner}, DType::i64);
  const auto* in = reinterpret_cast<const T*>(detail::Access::bytes(x));
  parallel_for(x.size(0), n * inner + 8, [=, out = writable<int64_t>(y)](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (inner == 1) {
        out[i] = row(in + i * n, n);
        continue;
      }
      int64_t* totals = out + i * inner;
      std::fill_n(totals, inner, identity);
      for (int64_t k = 0; k < n; ++k) std::transform(totals, totals + inner, in + (i * n + k) * inner, totals, step);
    }
  });
  return y;
}

template <class Step>
Tensor fold_integers(const Tensor& x, int64_t identity, Step step) {
  const auto row = [=](const int64_t* first, int64_t n) { return std::accumulate(first, first + n, identity, step); };
  return fold_to_integers<int64_t>(x, identity, step, row);
}

Tensor reduce_integers(Reducer op, const Tensor& x) {
  if (op == Reducer::max) return fold_integers(x, INT64_MIN, [](int64_t a, int64_t b) { return std::max(a, b); });
  if (op == Reducer::min) return fold_integers(x, INT64_MAX, [](int64_t a, int64_t b) { return std::min(a, b); });
  return fold_integers(x, 0, [](uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); });  // it wraps around
}

/// A byte counts a stretch at a time, so that a vector holds as many counts as it can.
template <class T>
int64_t count_in_row(const T* x, int64_t n) {
  constexpr int64_t stretch = 240;
  constexpr int64_t short_row = 8;  // a loop with so low a bound is unrolled, and needs no setting up
  int64_t total = 0;
  if (n <= short_row) {
    for (int64_t i = 0; i < short_row && i < n; ++i) total += x[i] != 0;
    return total;
  }
  int64_t at = 0;
  for (; at + stretch <= n; at += stretch) {
    uint8_t count = 0;
    for (int64_t i = 0; i < stretch; ++i) count += x[at + i] != 0;
    total += count;
  }
  uint8_t rest = 0;
  for (; at < n; ++at) rest += x[at] != 0;
  return total + rest;
}

Tensor count_nonzero(const Tensor& x) {
  Tensor y;
  with_element(x.dtype(), [&]<class E>() {
    using T = Plain<E>;
    const auto step = [](int64_t count, T value) { return count + (value != 0); };
    y = fold_to_integers<T>(x, 0, step, [](const T* first, int64_t n) { return count_in_row(first, n); });
  });
  return y;
}

}  // namespace

Tensor reduce(Reducer op, const Tensor& x, DType dtype) {
  Tensor y;
  if (op == Reducer::count) {
    y = count_nonzero(x);
  } else {
    y = is_floating(x.dtype()) ? reduce_floats(op, x) : reduce_integers(op, x);
  }
  return view::reshaped(dense(y, dtype), {x.size(0), x.size(2)});
}

}  // namespace reel::kernels
