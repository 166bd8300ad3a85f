// Lays the factors of a product out as the words that a tile reads.
#if defined(REEL_OPS_CPU_PACKED_LAYOUT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_OPS_CPU_PACKED_LAYOUT_H
#undef REEL_OPS_CPU_PACKED_LAYOUT_H
#else
#define REEL_OPS_CPU_PACKED_LAYOUT_H
#endif

#include <reel/ops/cpu/packed_formats.h>
#include <reel/ops/cpu/product.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <class T>
using Square = std::array<Vec<T>, lanes<T>>;

/// Each round deals the even elements of all the vectors to the first half of them, and the odd to the second.
template <class T, int64_t Left = lanes<T>>
HWY_INLINE Square<T> transposed(const Square<T>& square) {
  if constexpr (Left == 1) {
    return square;
  } else {
    Square<T> dealt;
#pragma GCC unroll 8
    for (int64_t i = 0; i < lanes<T> / 2; ++i) {
      dealt[i] = ConcatEven(Tag<T>(), square[2 * i + 1], square[2 * i]);
      dealt[i + lanes<T> / 2] = ConcatOdd(Tag<T>(), square[2 * i + 1], square[2 * i]);
    }
    return transposed<T, Left / 2>(dealt);
  }
}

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
      Square<T> square;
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
        Square<T> edge;
        for (int64_t i = 0; i < lanes<T>; ++i)
          edge[i] = i < columns.count ? rows.load(from + i * x.leading) : splat<T>(0);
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

/// Turns each column of a strip [k, n] into a column of words. The rows of both are `width` apart.
template <class F>
HWY_NOINLINE void encode_columns(const float* strip, int64_t k, int64_t n, int64_t width, float* out) {
  constexpr int bits = 32 / F::depth;
  const Tag<float> tag;
  const int64_t words = divide_up(k, F::depth);
  for (int64_t at = 0; at < n; at += lanes<float>) {
    Range range;
    Floats factor = splat<float>(1);
    if constexpr (F::is_scaled) {
      for (int64_t row = 0; row < k; ++row) range.include(hn::LoadU(tag, strip + row * width + at));
      factor = range.factor(F::right_limit);
    }
    Integers total = splat<int32_t>(0);
    for (int64_t word = 0; word < words; ++word) {
      auto joined = hn::Zero(Tag<uint32_t>());
      for (int i = 0; i < F::depth && word * F::depth + i < k; ++i) {
        const Floats x = hn::LoadU(tag, strip + (word * F::depth + i) * width + at);
        const Integers code = F::code(F::is_scaled ? x * factor : x);
        const auto field = hn::BitCast(Tag<uint32_t>(), hn::And(code, splat<int32_t>((1 << bits) - 1)));
        joined = hn::Or(joined, hn::ShiftLeftSame(field, bits * i));
        total = total + code;
      }
      hn::StoreU(as_floats(joined), tag, out + word * width + at);
    }
    if constexpr (F::is_scaled) {
      hn::StoreU(range.scale(F::right_limit), tag, out + words * width + at);
      hn::StoreU(as_floats(total * splat<int32_t>(F::offset)), tag, out + (words + 1) * width + at);
    }
  }
}

/// Turns x [k] into a row of words. It may write up to a vector past them.
template <class F>
HWY_NOINLINE void encode_row(const float* x, int64_t k, float* out) {
  using Code = typename F::Code;
  const hn::Rebind<Code, Tag<float>> narrow;
  auto* codes = reinterpret_cast<Code*>(out);
  const int64_t words = divide_up(k, F::depth);
  out[words - 1] = 0;
  if constexpr (F::is_scaled) {
    Range range;
    for (auto block : Blocks<float>(k)) range.include(block.load(x));
    range.join_lanes();
    const Floats factor = range.factor(F::left_limit);
    for (auto block : Blocks<float>(k)) {
      const Integers code = F::code(block.load(x) * factor) + splat<int32_t>(F::offset);
      hn::StoreU(hn::DemoteTo(narrow, hn::And(code, splat<int32_t>(0xFF))), narrow, codes + block.at);
    }
    out[words] = hn::GetLane(range.scale(F::left_limit));
  } else {
    for (auto block : Blocks<float>(k))
      hn::StoreU(hn::DemoteTo(narrow, F::code(block.load(x))), narrow, codes + block.at);
  }
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
