// Functions of vectors that are right for every input. Highway's give finite, wrong answers outside their ranges.
#if defined(REEL_OPS_CPU_VECTOR_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_OPS_CPU_VECTOR_MATH_H
#undef REEL_OPS_CPU_VECTOR_MATH_H
#else
#define REEL_OPS_CPU_VECTOR_MATH_H
#endif

#include <reel/core/cpu/simd.h>

#include <hwy/contrib/math/math-inl.h>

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

/// exp(x) for x <= 0, and 0 where that is too small to matter beside 1, so that no subnormal slows what follows.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V exp_nonpositive(V x) {
  const V low = splat<T>(sizeof(T) == 4 ? -70 : -690);
  return keep_nan(x, hn::IfThenZeroElse(x < low, hn::Exp(Tag<T>(), hn::Max(x, low))));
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
  return keep_nan(x, hn::Tanh(Tag<T>(), x));
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V sigmoid(V x) {
  return splat<T>(1) / (splat<T>(1) + vec::exp(hn::Neg(x)));
}

}  // namespace reel::kernels::HWY_NAMESPACE::vec
HWY_AFTER_NAMESPACE();

#endif
