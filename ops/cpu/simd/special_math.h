// Functions of vectors that cover the usual arguments. For any other they give NaN, which scalar_math.h mends.
#if defined(REEL_OPS_CPU_SIMD_SPECIAL_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_OPS_CPU_SIMD_SPECIAL_MATH_H
#undef REEL_OPS_CPU_SIMD_SPECIAL_MATH_H
#else
#define REEL_OPS_CPU_SIMD_SPECIAL_MATH_H
#endif

#include <reel/ops/cpu/simd/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE::usual {

template <class Mask, class V, class T = hn::TFromV<V>>
HWY_INLINE V only_where(Mask is_usual, V result) {
  return hn::IfThenElse(is_usual, result, splat<T>(std::numeric_limits<T>::quiet_NaN()));
}

/// `f(x)` where |x| is at most `limit`. It gets 0 in place of any other.
template <class V, class F, class T = hn::TFromV<V>>
HWY_INLINE V up_to(double limit, V x, const F& f) {
  const auto is_usual = hn::Abs(x) <= splat<T>(limit);
  return only_where(is_usual, f(hn::IfThenElseZero(is_usual, x)));
}

/// Highway's sine and cosine take no more. Without a fused multiply-add, they lose digits much sooner.
constexpr double greatest_angle = HWY_NATIVE_FMA ? 39000 : 100;

// clang-format off
using Floats = Vec<float>;
HWY_INLINE Floats expm1(Floats x) { return only_where(x < splat<float>(80), vec::expm1(x)); }
HWY_INLINE Floats sin(Floats x)  { return up_to(greatest_angle, x, [](Floats v) { return hn::Sin(Tag<float>(), v); }); }
HWY_INLINE Floats cos(Floats x)  { return up_to(greatest_angle, x, [](Floats v) { return hn::Cos(Tag<float>(), v); }); }
HWY_INLINE Floats asin(Floats x) { return up_to(1, x, [](Floats v) { return hn::Asin(Tag<float>(), v); }); }
HWY_INLINE Floats acos(Floats x) { return up_to(1, x, [](Floats v) { return hn::Acos(Tag<float>(), v); }); }
HWY_INLINE Floats atan(Floats x) { return up_to(1e30, x, [](Floats v) { return hn::Atan(Tag<float>(), v); }); }
// clang-format on

HWY_INLINE Floats atan2(Floats y, Floats x) {
  const Floats angle = atan(y / x);
  const Floats half_turn = hn::CopySignToAbs(splat<float>(std::numbers::pi), y);
  return hn::IfThenElse(x < splat<float>(0), angle + half_turn, angle);
}

// The rest are for arguments that came from f32. They compute in f64, whose spare digits absorb their errors.
using Doubles = Vec<double>;

HWY_INLINE Doubles pow(Doubles base, Doubles exponent) {
  const Doubles logarithm = exponent * hn::Log(Tag<double>(), base);
  const auto has_logarithm = hn::And(base > splat<double>(0), base < splat<double>(infinity<double>));
  return only_where(hn::And(has_logarithm, hn::Abs(logarithm) < splat<double>(700)),
                    vec::Exponential<Doubles>(logarithm).value());
}

/// Below 2^29, a quotient times an f32 is exact in f64.
HWY_INLINE Doubles floor_divide(Doubles a, Doubles b) {
  const Doubles quotient = hn::Floor(a / b);
  const auto is_exact = hn::Abs(quotient) < splat<double>(1 << 29);
  return only_where(hn::And(is_exact, hn::Abs(b) < splat<double>(infinity<double>)), quotient);
}

HWY_INLINE Doubles remainder(Doubles a, Doubles b) { return a - floor_divide(a, b) * b; }

/// Stirling's series holds at x + 8, and gamma(x + 8) is gamma(x) times the product x (x + 1) ... (x + 7).
struct Shifted {
  Doubles x, product, slope;  ///< `slope` is the product's derivative

  HWY_INLINE explicit Shifted(Doubles start) : x(start), product(splat<double>(1)), slope(splat<double>(0)) {
    for (int i = 0; i < 8; ++i) {
      slope = hn::MulAdd(slope, x, product);
      product = product * x;
      x = x + splat<double>(1);
    }
  }
};

/// Near a zero of the function, the series' error would be most of the result.
HWY_INLINE Doubles away_from_zeros(Doubles x, Doubles y) {
  const auto is_in_range = hn::And(x > splat<double>(0), x < splat<double>(1e30));
  return only_where(hn::And(is_in_range, hn::Abs(y) > splat<double>(1e-5)), y);
}

HWY_INLINE Doubles lgamma(Doubles x) {
  static constexpr std::array series{-691.0 / 360360, 1.0 / 1188, -1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12};
  constexpr double log_root_two_pi = 0.91893853320467274178;
  const Shifted s(x);
  const Doubles inverse = splat<double>(1) / s.x;
  const Doubles leading = (s.x - splat<double>(0.5)) * hn::Log(Tag<double>(), s.x) - s.x;
  const Doubles rest = hn::MulAdd(inverse, vec::polynomial(inverse * inverse, series), splat<double>(log_root_two_pi));
  const Doubles y = leading + rest - hn::Log(Tag<double>(), s.product);
  return away_from_zeros(x, y);
}

HWY_INLINE Doubles digamma(Doubles x) {
  static constexpr std::array series{-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12};
  const Shifted s(x);
  const Doubles inverse = splat<double>(1) / s.x;
  const Doubles rest = hn::MulAdd(inverse, vec::polynomial(inverse * inverse, series), splat<double>(0.5));
  const Doubles y = hn::Log(Tag<double>(), s.x) - inverse * rest - s.slope / s.product;
  return away_from_zeros(x, y);
}

}  // namespace reel::kernels::HWY_NAMESPACE::usual
HWY_AFTER_NAMESPACE();

#endif
