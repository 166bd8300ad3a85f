// Functions of vectors that are right for every input. Highway's give finite, wrong answers outside their ranges.
#if defined(REEL_OPS_CPU_SIMD_VECTOR_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_OPS_CPU_SIMD_VECTOR_MATH_H
#undef REEL_OPS_CPU_SIMD_VECTOR_MATH_H
#else
#define REEL_OPS_CPU_SIMD_VECTOR_MATH_H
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

// The same for a bound that is no NaN, in half the instructions.

template <class V>
HWY_INLINE V at_least(V x, V low) {
  return hn::IfThenElse(x <= low, low, x);
}

template <class V>
HWY_INLINE V at_most(V x, V high) {
  return hn::IfThenElse(x >= high, high, x);
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V exp(V x) {
  // Just past the points where the result overflows, and where it rounds to zero.
  const V high = splat<T>(sizeof(T) == 4 ? 89 : 710);
  const V low = splat<T>(sizeof(T) == 4 ? -105 : -746);
  return keep_nan(x, hn::Exp(Tag<T>(), hn::Max(hn::Min(x, high), low)));
}

/// exp(x) as scale * (1 + rest), where the scale is a power of 2. That power must be a normal number, or one step past
/// the greatest, which gives infinity. A NaN comes out in `rest`.
template <class V, class T = hn::TFromV<V>>
struct Exponential {
  V scale, rest;

  HWY_INLINE explicit Exponential(V x) {
    constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
    constexpr int degree = sizeof(T) == 4 ? 7 : 13;
    // Adding this rounds to an integer n, and leaves the exponent field of 2^n in the lowest bits.
    const V shifter = splat<T>(1.5 * (1LL << fraction_bits) + std::numeric_limits<T>::max_exponent - 1);
    const V shifted = hn::MulAdd(x, splat<T>(std::numbers::log2e), shifter);
    const V n = shifted - shifter;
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

/// exp(x) for x <= 0, down to the subnormals. It is as quick as `exp_nonpositive` unless a lane is that small.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V exact_exp_nonpositive(V x) {
  const V quick = exp_nonpositive(x);
  const auto is_cut = hn::And(quick == splat<T>(0), x > splat<T>(sizeof(T) == 4 ? -105 : -746));
  return HWY_LIKELY(hn::AllFalse(Tag<T>(), is_cut)) ? quick : hn::IfThenElse(is_cut, exp(x), quick);
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V log(V x) {
  const V zero = splat<T>(0);
  const V outside = hn::IfThenElse(x == zero, splat<T>(-infinity<T>),
                                   hn::IfThenElse(x < zero, splat<T>(std::numeric_limits<T>::quiet_NaN()), x));
  const auto inside = hn::And(x > zero, x < splat<T>(infinity<T>));
  return hn::IfThenElse(inside, hn::Log(Tag<T>(), hn::IfThenElse(inside, x, splat<T>(1))), outside);
}

/// The second term makes up for the rounding of 1 + x.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V log1p(V x) {
  const V one = splat<T>(1);
  const V sum = one + x;
  const V lost = (x - (sum - one)) / sum;
  return log(sum) + hn::IfThenZeroElse(hn::IsNaN(lost), lost);
}

/// exp(x) - 1, for an x below 88.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V expm1(V x) {
  const V flat = splat<T>(-40);
  const Exponential<V> e(hn::IfThenElse(x < flat, flat, x));
  return hn::MulAdd(e.scale, e.rest, e.scale - splat<T>(1));
}

/// The value at x, from the highest power's coefficient down.
template <class V, size_t N, class T = hn::TFromV<V>>
HWY_INLINE V polynomial(V x, const std::array<double, N>& coefficients) {
  V sum = splat<T>(coefficients[0]);
#pragma GCC unroll 24
  for (size_t i = 1; i < N; ++i) sum = hn::MulAdd(sum, x, splat<T>(coefficients[i]));
  return sum;
}

/// log(1 + exp(-|x|)), by which softplus exceeds relu. It is 2 atanh(s) for an s of at most 1/3.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V softplus_excess(V x) {
  static constexpr auto series = [] {
    std::array<double, sizeof(T) == 4 ? 7 : 16> terms{};
    for (size_t k = 0; k < terms.size(); ++k) terms[terms.size() - 1 - k] = 1.0 / static_cast<double>(2 * k + 1);
    return terms;
  }();
  const V e = exact_exp_nonpositive(hn::Neg(hn::Abs(x)));
  const V twice_s = e / hn::MulAdd(e, splat<T>(0.5), splat<T>(1));
  return twice_s * polynomial(twice_s * twice_s * splat<T>(0.25), series);
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V sign(V x) {
  return keep_nan(x, hn::IfThenZeroElse(x == splat<T>(0), hn::CopySignToAbs(splat<T>(1), x)));
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V tanh(V x) {
  const V size = hn::Abs(x);
  const V flat = splat<T>(20);
  const V less_one = expm1(hn::IfThenElse(size > flat, flat, size) * splat<T>(2));
  return hn::CopySignToAbs(less_one / (less_one + splat<T>(2)), x);
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V sigmoid(V x) {
  const V low = splat<T>(sizeof(T) == 4 ? -88.8 : -709.8);
  const V high = splat<T>(50);
  const V one = splat<T>(1);
  const V within = hn::IfThenElse(x < low, low, hn::IfThenElse(x > high, high, x));
  return one / (one + Exponential<V>(hn::Neg(within)).value());
}

/// The standard normal distribution at x.
template <class V, class T = hn::TFromV<V>>
struct Normal {
  V density, cumulative;

  HWY_INLINE explicit Normal(V x) {
    const V one = splat<T>(1);
    const V bell = exp_nonpositive(x * x * splat<T>(-0.5));
    const V t = one / hn::MulAdd(hn::Abs(x), splat<T>(0.25), one);
    const V tail = bell * t * polynomial(t + t - one, coefficients());
    density = bell * splat<T>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    cumulative = hn::IfThenElse(x < splat<T>(0), tail, one - tail);
  }

 private:
  /// Of the polynomial in u that interpolates tail / (bell t) at Chebyshev's nodes, from the highest power down. Its
  /// relative error is under 9e-8 for f32, and 2e-16 for f64.
  static constexpr auto coefficients() {
    if constexpr (sizeof(T) == 4) {
      return std::array{4.065407891e-5, 3.233503077e-5, -3.939380203e-4, -8.690491151e-4, 1.880313883e-3,
                        1.509882836e-2, 4.663104608e-2, 9.678438987e-2,  0.1519741489,    0.1888212818};
    } else {
      return std::array{
          3.73411987748875742e-11, -4.21462048431971901e-10, 1.04437096310835683e-10, 4.01298562857063125e-9,
          -4.35478129486472836e-9, -1.9686736076177095e-8,   3.97910984794872573e-8,  6.61711403161758924e-8,
          -2.56059224714135067e-7, -1.56228542022516475e-7,  1.48032235552875712e-6,  1.78645064804827529e-7,
          -8.78624703290085905e-6, -4.76917128330053642e-7,  5.77737466871371169e-5,  3.33360518878842813e-5,
          -4.07704615694742203e-4, -8.69923089112694418e-4,  1.88504724174915577e-3,  1.509914372258702e-2,
          4.66304644899129431e-2,  9.67843501855567305e-2,   0.151974160492973031,    0.188821282603937863};
    }
  }
};

/// Near 0 by Taylor's series, and elsewhere from the normal distribution's tail.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V erf(V x) {
  static constexpr auto series = [] {
    std::array<double, sizeof(T) == 4 ? 6 : 12> terms{};
    double numerator = 2 * std::numbers::inv_sqrtpi;
    for (size_t k = 0; k < terms.size(); ++k) {
      terms[terms.size() - 1 - k] = numerator / static_cast<double>(2 * k + 1);
      numerator /= -static_cast<double>(k + 1);
    }
    return terms;
  }();
  const V size = hn::Abs(x);
  const V tail = Normal<V>(size * splat<T>(-std::numbers::sqrt2)).cumulative;
  const V far = hn::CopySignToAbs(splat<T>(1) - tail - tail, x);
  return hn::IfThenElse(size < splat<T>(0.5), x * polynomial(x * x, series), far);
}

/// `Normal`, as Hendrycks and Gimpel 2016 approximate it: (1 + tanh(u)) / 2, which is sigmoid(2 u), for a cubic u.
template <class V, class T = hn::TFromV<V>>
struct NearlyNormal {
  V density, cumulative;

  HWY_INLINE explicit NearlyNormal(V x) {
    constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr double cubic = 0.044715 * linear;
    const V squared = hn::Min(x * x, splat<T>(900));  // it is flat long before the cube could overflow
    cumulative = sigmoid(x * hn::MulAdd(squared, splat<T>(cubic), splat<T>(linear)));
    density = cumulative * (splat<T>(1) - cumulative) * hn::MulAdd(squared, splat<T>(3 * cubic), splat<T>(linear));
  }
};

}  // namespace reel::kernels::HWY_NAMESPACE::vec
HWY_AFTER_NAMESPACE();

#endif
