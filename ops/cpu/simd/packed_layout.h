// Lays the factors of a product out as the words that a tile reads.
#if defined(REEL_OPS_CPU_SIMD_PACKED_LAYOUT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_OPS_CPU_SIMD_PACKED_LAYOUT_H
#undef REEL_OPS_CPU_SIMD_PACKED_LAYOUT_H
#else
#define REEL_OPS_CPU_SIMD_PACKED_LAYOUT_H
#endif

#include <reel/ops/cpu/product.h>
#include <reel/ops/cpu/simd/packed_formats.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Copies x [k, n] to the rows of `out`, which are `width` apart, with zeros up to a whole vector.
template <class T>
HWY_NOINLINE void copy_strip(Matrix<const T> x, int64_t k, int64_t n, int64_t width, T* out) {
  if (!x.transposed) {
    for (int64_t row = 0; row < k; ++row) {
      for (auto block : Blocks<T>(n)) {
        __builtin_prefetch(x.data + (row + 8) * x.leading + block.at, 0, 2);
        hn::StoreU(block.load(x.data + row * x.leading), Tag<T>(), out + row * width + block.at);
      }
    }
    return;
  }
  for (auto columns : Blocks<T>(n)) {
    for (auto rows : Blocks<T>(k)) {
      const T* from = x.data + columns.at * x.leading;
      T* to = out + rows.at * width + columns.at;
      Square<T> square{};
      if (rows.count == lanes<T> && columns.count == lanes<T>) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < lanes<T>; ++i) {
          square[i] = hn::LoadU(Tag<T>(), from + i * x.leading + rows.at);
          __builtin_prefetch(from + (i + lanes<T>)*x.leading + rows.at, 0, 2);
        }
        square = transposed<T>(square);
#pragma GCC unroll 16
        for (int64_t i = 0; i < lanes<T>; ++i) hn::StoreU(square[i], Tag<T>(), to + i * width);
      } else {
        Square<T> edge{};
        for (int64_t i = 0; i < lanes<T>; ++i) {
          edge[i] = i < columns.count ? rows.load(from + i * x.leading) : splat<T>(0);
        }
        edge = transposed<T>(edge);
        for (int64_t i = 0; i < rows.count; ++i) hn::StoreU(edge[i], Tag<T>(), to + i * width);
      }
    }
  }
}

/// Finds, lane by lane, the scale that brings some numbers within a limit. One that is not finite makes it NaN.
class Range {
 public:
  HWY_INLINE Range() : greatest_(splat<float>(1e-30)), poison_(splat<float>(0)) {}

  HWY_INLINE void include(Floats x) {
    greatest_ = hn::Max(greatest_, hn::Abs(x));
    poison_ = hn::MulAdd(x, splat<float>(0), poison_);
  }

  HWY_INLINE void join_lanes() {
    greatest_ = hn::MaxOfLanes(Tag<float>(), greatest_);
    poison_ = hn::SumOfLanes(Tag<float>(), poison_);
  }

  HWY_INLINE Floats factor(float limit) const { return splat<float>(limit) / greatest_; }
  HWY_INLINE Floats scale(float limit) const { return greatest_ / splat<float>(limit) + poison_; }

 private:
  Floats greatest_, poison_;
};

/// The words of k numbers. Scaled formats follow them with two more: the scale, and what the offset adds to a sum.
template <class F>
constexpr int64_t words_with_scales(int64_t k) {
  return divide_up(k, F::depth) + (F::is_scaled ? 2 : 0);
}

/// Turns each column of x [k, n], which is not transposed, into a column of words. The rows of `out` are `width` apart.
template <class F>
requires(F::depth == 2) HWY_NOINLINE
    void encode_columns(Matrix<const float> x, int64_t k, int64_t n, int64_t width, float* out) {
  for (int64_t row = 0; row < k; row += 2) {
    const float* first = x.data + row * x.leading;
    const float* second = first + x.leading;
    for (auto block : Blocks<float>(n)) {
      __builtin_prefetch(first + 8 * x.leading + block.at, 0, 2);
      __builtin_prefetch(second + 8 * x.leading + block.at, 0, 2);
      const Floats words = F::pair(block.load(first), row + 1 < k ? block.load(second) : splat<float>(0));
      hn::StoreU(words, Tag<float>(), out + block.at);
    }
    out += width;
  }
}

template <class F>
requires(F::is_scaled) HWY_NOINLINE
    void encode_columns(Matrix<const float> x, int64_t k, int64_t n, int64_t width, float* out) {
  const Tag<float> tag;
  const int64_t words = divide_up(k, F::depth);
  for (auto block : Blocks<float>(n)) {
    Range range;
    for (int64_t row = 0; row < k; ++row) range.include(block.load(x.at(row, 0)));
    const Floats factor = range.factor(F::right_limit);
    Integers total = splat<int32_t>(0);
    for (int64_t word = 0; word < words; ++word) {
      auto joined = hn::Zero(Tag<uint32_t>());
      for (int i = 0; i < F::depth && word * F::depth + i < k; ++i) {
        const Integers code = F::code(block.load(x.at(word * F::depth + i, 0)) * factor);
        const auto byte = hn::BitCast(Tag<uint32_t>(), hn::And(code, splat<int32_t>(0xFF)));
        joined = hn::Or(joined, hn::ShiftLeftSame(byte, 8 * i));
        total = total + code;
      }
      hn::StoreU(as_floats(joined), tag, out + word * width + block.at);
    }
    hn::StoreU(range.scale(F::right_limit), tag, out + words * width + block.at);
    hn::StoreU(as_floats(total * splat<int32_t>(F::offset)), tag, out + (words + 1) * width + block.at);
  }
}

/// Turns x [k] into a row of words. It may write up to a vector past them.
template <class F>
requires(F::depth == 2) HWY_INLINE void encode_row(const float* x, int64_t k, float* out) {
  const Tag<typename F::T> tag;
  constexpr int64_t n = lanes<typename F::T>;
  for (int64_t at = 0; at < k; at += 2 * n) {
    const Floats low = Block<float>{at, std::min(k - at, n)}.load(x);
    const Floats high = at + n < k ? Block<float>{at + n, std::min(k - at - n, n)}.load(x) : splat<float>(0);
    if constexpr (n == 1) {
      hn::StoreU(F::pair(low, high), tag, out + at / 2);
    } else {
      hn::StoreU(F::pair(ConcatEven(tag, high, low), ConcatOdd(tag, high, low)), tag, out + at / 2);
    }
  }
}

template <class F>
requires(F::is_scaled) HWY_NOINLINE void encode_row(const float* x, int64_t k, float* out) {
  const hn::Rebind<uint8_t, Tag<float>> narrow;
  const int64_t words = divide_up(k, F::depth);
  out[words - 1] = 0;
  Range range;
  for (auto block : Blocks<float>(k)) range.include(block.load(x));
  range.join_lanes();
  const Floats factor = range.factor(F::left_limit);
  for (auto block : Blocks<float>(k)) {
    const Integers code = hn::And(F::code(block.load(x) * factor) + splat<int32_t>(F::offset), splat<int32_t>(0xFF));
    hn::StoreU(hn::DemoteTo(narrow, code), narrow, reinterpret_cast<uint8_t*>(out) + block.at);
  }
  out[words] = hn::GetLane(range.scale(F::left_limit));
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
