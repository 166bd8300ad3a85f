// Functions of vectors that are right for every input. Highway's give finite, wrong answers outside their ranges.
#if defined(REEL_OPS_CPU_VECTOR_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_OPS_CPU_VECTOR_MATH_H
#undef REEL_OPS_CPU_VECTOR_MATH_H
#else
#define REEL_OPS_CPU_VECTOR_MATH_H
#endif

#include <reel/core/cpu/simd.h>

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE::vec {

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V keep_nan(V x, V result) {
  return hn::IfThenElse(hn::IsNaN(x), x, result);
}

template <class V>
HWY_INLINE V max(V a, V b) {
  return keep_nan(a, hn::IfThenElse(a > b, a, b));
}

template <class V>
HWY_INLINE V min(V a, V b) {
  return keep_nan(a, hn::IfThenElse(a < b, a, b));
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V exp(V x) {
  // Just past the points where the result overflows, and where it rounds to zero.
  const V high = splat<T>(sizeof(T) == 4 ? 89 : 710), low = splat<T>(sizeof(T) == 4 ? -105 : -746);
  return keep_nan(x, hn::Exp(Tag<T>(), hn::Max(hn::Min(x, high), low)));
}

/// exp(x) as scale * (1 + rest), where the scale is a power of 2. That power must be a normal number, or one step past
/// the greatest, which gives infinity. A NaN comes out in `rest`.
template <class V, class T = hn::TFromV<V>>
struct Exponential {
  V scale, rest;

  HWY_INLINE explicit Exponential(V x) {
    constexpr int fraction_bits = std::numeric_limits<T>::digits - 1, degree = sizeof(T) == 4 ? 7 : 13;
    // Adding this rounds to an integer n, and leaves the exponent field of 2^n in the lowest bits.
    const V shifter = splat<T>(1.5 * (1LL << fraction_bits) + std::numeric_limits<T>::max_exponent - 1);
    const V shifted = hn::MulAdd(x, splat<T>(std::numbers::log2e), shifter), n = shifted - shifter;
    scale = hn::BitCast(Tag<T>(), hn::ShiftLeft<fraction_bits>(hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), shifted)));
    // r = x - n ln 2, with ln 2 in two parts, of which the first is short enough to multiply exactly.
    const V r = hn::NegMulAdd(n, splat<T>(1.4286068203094172321e-6), hn::NegMulAdd(n, splat<T>(45426.0 / 65536), x));
    rest = r * taylor<1, degree>(r);
  }

  HWY_INLINE V value() const { return scale * (rest + splat<T>(1)); }

 private:
  /// The sum of r^(i - First) / i! for i from First to Last.
  template <int First, int Last>
  static HWY_INLINE V taylor(V r, double factorial = 1) {
    if constexpr (First == Last) {
      return splat<T>(1 / factorial);
    } else {
      return hn::MulAdd(taylor<First + 1, Last>(r, factorial * (First + 1)), r, splat<T>(1 / factorial));
    }
  }
};

/// exp(x) for x <= 0, and 0 where that is too small to matter beside 1, so that no subnormal slows what follows.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V exp_nonpositive(V x) {
  const V low = splat<T>(sizeof(T) == 4 ? -70 : -690);
  return hn::IfThenZeroElse(x < low, Exponential<V>(hn::IfThenElse(x < low, low, x)).value());
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V log(V x) {
  const V zero = splat<T>(0);
  const V outside = hn::IfThenElse(x == zero, splat<T>(-infinity<T>),
                                   hn::IfThenElse(x < zero, splat<T>(std::numeric_limits<T>::quiet_NaN()), x));
  const auto inside = hn::And(x > zero, x < splat<T>(infinity<T>));
  return hn::IfThenElse(inside, hn::Log(Tag<T>(), hn::IfThenElse(inside, x, splat<T>(1))), outside);
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V tanh(V x) {
  const V size = hn::Abs(x), flat = splat<T>(20), one = splat<T>(1);
  const Exponential<V> e(hn::IfThenElse(size > flat, flat, size) * splat<T>(2));
  const V less_one = hn::MulAdd(e.scale, e.rest, e.scale - one);
  return hn::CopySignToAbs(less_one / (less_one + splat<T>(2)), x);
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V sigmoid(V x) {
  const V low = splat<T>(sizeof(T) == 4 ? -88.8 : -709.8), high = splat<T>(50), one = splat<T>(1);
  const V within = hn::IfThenElse(x < low, low, hn::IfThenElse(x > high, high, x));
  return one / (one + Exponential<V>(hn::Neg(within)).value());
}

}  // namespace reel::kernels::HWY_NAMESPACE::vec
HWY_AFTER_NAMESPACE();

#endif
