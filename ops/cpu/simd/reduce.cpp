#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/reduce.h>

#include <cmath>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/reduce.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

using Wide = Vec<double>;

// A fold takes in elements with `step`. `Merge` is the fold that joins its partial results.
struct Sum {
  using Merge = Sum;
  static constexpr double identity = 0;
  static HWY_INLINE Wide step(Wide total, Wide v) { return total + v; }
};

struct SumOfSquares {
  using Merge = Sum;
  static constexpr double identity = 0;
  static HWY_INLINE Wide step(Wide total, Wide v) { return hn::MulAdd(v, v, total); }
};

struct Max {
  using Merge = Max;
  static constexpr double identity = -infinity<double>;
  static HWY_INLINE Wide step(Wide best, Wide v) { return vec::max(best, v); }
};

struct Min {
  using Merge = Min;
  static constexpr double identity = infinity<double>;
  static HWY_INLINE Wide step(Wide best, Wide v) { return vec::min(best, v); }
};

template <class Fold, class T>
double fold_row(const T* x, int64_t size) {
  constexpr int64_t n = lanes<double>;
  // Four totals, so that no step waits for the one before.
  Wide total = splat<double>(Fold::identity);
  Wide second = total;
  Wide third = total;
  Wide fourth = total;
  for (; size >= 4 * n; size -= 4 * n) {
    constexpr Block<double> block{0, n};
    total = Fold::step(total, block.load(x));
    second = Fold::step(second, block.load(x + n));
    third = Fold::step(third, block.load(x + 2 * n));
    fourth = Fold::step(fourth, block.load(x + 3 * n));
    x += 4 * n;
  }
  total = Fold::Merge::step(Fold::Merge::step(total, second), Fold::Merge::step(third, fourth));
  for (auto block : Blocks<double>(size)) total = Fold::step(total, block.load(x, Fold::identity));
  std::array<double, lanes<double>> partials;
  hn::StoreU(total, Tag<double>(), partials.data());
  total = splat<double>(Fold::identity);
  for (double partial : partials) total = Fold::Merge::step(total, splat<double>(partial));
  return hn::GetLane(total);
}

/// x [outer, n, 1]. A long row goes in pieces of a fixed size: threads share it, and their count changes no bit.
template <class Fold, class T>
Tensor fold_rows(const Tensor& x) {
  constexpr int64_t piece = 16384;
  const int64_t outer = x.size(0);
  const int64_t n = x.size(1);
  const int64_t pieces = std::max<int64_t>((n + piece - 1) / piece, 1);
  Tensor y = empty({outer, pieces, 1}, DType::f64);
  const T* in = x.data<T>();
  auto* out = writable<double>(y);
  parallel_for(outer * pieces, n / pieces + 8, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t start = i % pieces * piece;
      out[i] = fold_row<Fold>(in + i / pieces * n + start, std::min(piece, n - start));
    }
  });
  return pieces == 1 ? y : fold_rows<typename Fold::Merge, double>(y);
}

/// Takes `Rows` rows of x, which are `stride` apart, into `totals` [size].
template <class Fold, int64_t Rows, class T>
HWY_INLINE void fold_into(double* totals, int64_t size, const T* x, int64_t stride) {
  for (auto block : Blocks<double>(size)) {
    Wide total = block.load(totals);
    for (int64_t row = 0; row < Rows; ++row) total = Fold::step(total, block.load(x + row * stride));
    block.store(totals, total);
  }
}

/// Runs down strips of columns, whose totals stay in the first-level cache.
template <class Fold, class T>
Tensor fold_columns(const Tensor& x) {
  const int64_t outer = x.size(0);
  const int64_t n = x.size(1);
  const int64_t inner = x.size(2);
  const int64_t strip = inner >= 1024 ? 512 : 128;
  const int64_t strips = (inner + strip - 1) / strip;
  Tensor y = full({outer, 1, inner}, Fold::identity, DType::f64);
  auto* out = writable<double>(y);
  parallel_for(outer * strips, n * std::min(strip, inner), [=, in = x.data<T>()](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t start = i % strips * strip;
      const int64_t size = std::min(strip, inner - start);
      double* totals = out + i / strips * inner + start;
      int64_t row = i / strips * n;
      const int64_t last = row + n;
      for (; row + 4 <= last; row += 4) fold_into<Fold, 4>(totals, size, in + row * inner + start, inner);
      for (; row < last; ++row) fold_into<Fold, 1>(totals, size, in + row * inner + start, inner);
    }
  });
  return y;
}

template <class Fold>
Tensor fold(const Tensor& x) {
  Tensor y;
  with_float(x.dtype(), [&]<class T>() { y = x.size(2) == 1 ? fold_rows<Fold, T>(x) : fold_columns<Fold, T>(x); });
  return y;
}

/// The elements that result `i` of a reduction comes from.
template <class T>
Strided<const T> reduced_into(const Tensor& x, int64_t i) {
  const int64_t n = x.shape()[1];
  const int64_t inner = x.shape()[2];
  return {x.data<T>() + i / inner * n * inner + i % inner, inner};
}

Tensor norms(const Tensor& x) {
  Tensor y = fold<SumOfSquares>(x);
  auto* out = writable<double>(y);
  for (int64_t i = 0, count = y.numel(), n = x.size(1); i < count; ++i) {
    constexpr double least_accurate = 1e-290;  // in a smaller sum, squares may have underflowed
    const bool is_out_of_range = std::isinf(out[i]) || out[i] < least_accurate;
    out[i] = std::sqrt(out[i]);
    if (x.dtype() == DType::f32 || !is_out_of_range) continue;
    out[i] = 0;  // again, the slow way, which squares nothing
    for (int64_t k = 0; k < n; ++k) out[i] = std::hypot(out[i], reduced_into<double>(x, i)[k]);
  }
  return y;
}

Tensor reduce_floats(Reducer op, const Tensor& x) {
  if (op == Reducer::norm) return norms(x);
  if (op == Reducer::max) return fold<Max>(x);
  if (op == Reducer::min) return fold<Min>(x);
  Tensor y = fold<Sum>(x);
  if (op == Reducer::mean) kernels::scale(y, 1 / static_cast<double>(x.size(1)), y);
  return y;
}

Tensor reduce_integers(Reducer op, const Tensor& x) {
  Tensor y = empty({x.size(0), x.size(2)}, x.type());
  const int64_t n = x.size(1);
  parallel_for(n == 0 ? 0 : y.numel(), 2 * n, [&, out = writable<int64_t>(y)](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const auto in = reduced_into<int64_t>(x, i);
      out[i] = in[0];
      for (int64_t k = 1; k < n; ++k) {
        if (op == Reducer::sum) __builtin_add_overflow(out[i], in[k], &out[i]);
        if (op == Reducer::max) out[i] = std::max(out[i], in[k]);
        if (op == Reducer::min) out[i] = std::min(out[i], in[k]);
      }
    }
  });
  if (n == 0) kernels::fill(y, 0);
  return y;
}

Tensor count_nonzero(const Tensor& x) {
  Tensor y = empty({x.size(0), x.size(2)}, DType::i64);
  const int64_t n = x.size(1);
  with_element(x.dtype(), [&]<class T>() {
    parallel_for(y.numel(), n + 8, [&, out = writable<int64_t>(y)](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto in = reduced_into<T>(x, i);
        int64_t count = 0;
        for (int64_t k = 0; k < n; ++k) count += in[k] != T{};
        out[i] = count;
      }
    });
  });
  return y;
}

Tensor reduce(Reducer op, const Tensor& x) {
  if (op == Reducer::count) return count_nonzero(x);
  return is_floating(x.dtype()) ? reduce_floats(op, x) : reduce_integers(op, x);
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(reduce);
Tensor reduce(Reducer op, const Tensor& x, DType dtype) {
  return view::reshaped(dense(REEL_DISPATCH(reduce)(op, x), dtype), {x.size(0), x.size(2)});
}

}  // namespace reel::kernels
#endif
