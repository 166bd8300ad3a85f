// The float formats of the packed products. To a tile, both factors are made of words the size of a T, and each word
// holds `depth` numbers that are neighbours along the inner dimension.
#if defined(REEL_CORE_CPU_SIMD_PACKED_FORMATS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_CORE_CPU_SIMD_PACKED_FORMATS_H
#undef REEL_CORE_CPU_SIMD_PACKED_FORMATS_H
#else
#define REEL_CORE_CPU_SIMD_PACKED_FORMATS_H
#endif

#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

using Floats = Vec<float>;
using Integers = Vec<int32_t>;

template <class V>
HWY_INLINE Integers as_integers(V v) {
  return hn::BitCast(Tag<int32_t>(), v);
}

template <class V>
HWY_INLINE Floats as_floats(V v) {
  return hn::BitCast(Tag<float>(), v);
}

/// f32 or f64, as it is.
template <class Number>
struct Real {
  using T = Number;
  static constexpr int64_t depth = 1;

  /// A tile takes each word in so many parts, and adds the product of each with `step`.
  static constexpr int parts = 1;
  static HWY_INLINE Vec<T> part(Vec<T> words, int) { return words; }
  static HWY_INLINE Vec<T> step(Vec<T> sum, Vec<T> a, Vec<T> b) { return hn::MulAdd(a, b, sum); }
};

/// The upper half of an f32, widened again for each multiplication. That halves the memory read, but not the work.
struct Bf16 : Real<float> {
  static constexpr int64_t depth = 2;
  static constexpr int parts = 2;

  /// Rounds to the nearest, and to even at a tie.
  static HWY_INLINE Integers code(Floats x) {
    const Tag<uint32_t> tag;
    const auto bits = hn::BitCast(tag, hn::IfThenElse(hn::IsNaN(x), hn::NaN(Tag<float>()), x));
    const auto half = hn::Set(tag, 0x7FFF) + hn::And(hn::ShiftRight<16>(bits), hn::Set(tag, 1));
    return as_integers(hn::ShiftRight<16>(bits + hn::BitCast(tag, hn::IfThenZeroElse(hn::IsNaN(x), as_floats(half)))));
  }

  static HWY_INLINE Floats pair(Floats first, Floats second) {
    return as_floats(hn::Or(code(first), hn::ShiftLeft<16>(code(second))));
  }

  static HWY_INLINE Floats part(Floats words, int i) {
    const auto bits = hn::BitCast(Tag<uint32_t>(), words);
    return as_floats(i == 0 ? hn::ShiftLeft<16>(bits) : hn::And(bits, hn::Set(Tag<uint32_t>(), 0xFFFF0000)));
  }
};

#if HWY_TARGET <= HWY_AVX3
// Instructions that only some AVX-512 CPUs have. Assembly needs no target of its own, as their intrinsics would.

struct NativeBf16 : Bf16 {
  static HWY_INLINE Floats pair(Floats first, Floats second) {
    __m512i halves;
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(halves) : "v"(first.raw), "v"(second.raw));
    const Integers interleaved = hn::Iota(Tag<int32_t>(), 0) * splat<int32_t>(0x10001) + splat<int32_t>(16 << 16);
    return as_floats(Integers{_mm512_permutexvar_epi16(interleaved.raw, halves)});
  }

  static constexpr int parts = 1;
  static HWY_INLINE Floats part(Floats words, int) { return words; }
  static HWY_INLINE Floats step(Floats sum, Floats a, Floats b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};
#endif

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
