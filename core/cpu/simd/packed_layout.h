// Lays the factors of a product out as the words that a tile reads.
#if defined(REEL_CORE_CPU_SIMD_PACKED_LAYOUT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_CORE_CPU_SIMD_PACKED_LAYOUT_H
#undef REEL_CORE_CPU_SIMD_PACKED_LAYOUT_H
#else
#define REEL_CORE_CPU_SIMD_PACKED_LAYOUT_H
#endif

#include <reel/core/cpu/product.h>
#include <reel/core/cpu/simd/packed_formats.h>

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

/// Turns each column of x [k, n], which is not transposed, into a column of words. The rows of `out` are `width` apart.
template <class F>
HWY_NOINLINE void encode_columns(Matrix<const float> x, int64_t k, int64_t n, int64_t width, float* out) {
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

/// Turns x [k] into a row of words. It may write up to a vector past them.
template <class F>
HWY_INLINE void encode_row(const float* x, int64_t k, float* out) {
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

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
