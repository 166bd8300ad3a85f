#include <reel/core/creation.h>
#include <reel/ops/cpu/scalar_math.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace reel::kernels {
namespace {

/// The Bernoulli numbers B2, B4, ... B16, for the asymptotic series of digamma and its derivatives.
constexpr std::array bernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                               5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

/// From here on, those terms give all the digits of an f64. A smaller argument climbs there by the recurrence.
constexpr double series_start = 16;

double digamma_of(double x) {
  if (x == 0) return -1 / x;
  if (x < 0) {  // by reflection
    const double fraction = x - std::round(x);
    return fraction == 0 ? NAN : digamma_of(1 - x) - std::numbers::pi / std::tan(std::numbers::pi * fraction);
  }
  double sum = 0;
  while (x < series_start) {
    sum -= 1 / x;
    x += 1;
  }
  const double inverse_square = 1 / (x * x);
  double power = 1;
  for (size_t k = 0; k < bernoulli.size(); ++k) {
    power *= inverse_square;
    sum -= bernoulli[k] * power / static_cast<double>(2 * k + 2);
  }
  return sum + std::log(x) - 0.5 / x;
}

double inverse_power(double x, int exponent) {
  double power = x;
  for (int i = 1; i < exponent; ++i) power *= x;
  return 1 / power;
}

/// Hurwitz's zeta: the sum of (x + k)^-s for k from 0 up. The series takes over at `start`.
double zeta(int s, double x, double start) {
  if (x < 0) {  // the sum over all whole k has period 1, so take away the terms that lie below x
    const double fraction = x - std::floor(x);
    const double sign = s % 2 == 0 ? 1 : -1;
    return zeta(s, fraction, start) + sign * (zeta(s, 1 - fraction, start) - zeta(s, 1 - x, start));
  }
  double sum = 0;
  while (x < start) {
    sum += inverse_power(x, s);
    x += 1;
  }
  // The rest by Euler and Maclaurin's formula.
  const double first = inverse_power(x, s);
  const double inverse_square = 1 / (x * x);
  double term = first * s / (2 * x);
  for (size_t k = 0; k < bernoulli.size(); ++k) {
    sum += bernoulli[k] * term;
    const auto n = static_cast<double>(2 * k + 2);
    term *= (s + n - 1) * (s + n) * (1 / ((n + 1) * (n + 2))) * inverse_square;
  }
  return sum + inverse_power(x, s - 1) / (s - 1) + first / 2;
}

/// With the sign of the divisor, as in Python.
double remainder_of(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double floor_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double truncated = std::round((a - rest) / b);
  return rest != 0 && (rest < 0) != (b < 0) ? truncated - 1 : truncated;
}

// clang-format off
double exactly(Unary op, double x) {
  int sign = 0;  // std::lgamma would put it in a global
  switch (op) {
    case Unary::expm1:   return std::expm1(x);
    case Unary::sin:     return std::sin(x);
    case Unary::cos:     return std::cos(x);
    case Unary::tan:     return std::tan(x);
    case Unary::asin:    return std::asin(x);
    case Unary::acos:    return std::acos(x);
    case Unary::atan:    return std::atan(x);
    case Unary::lgamma:  return lgamma_r(x, &sign);
    case Unary::digamma: return digamma_of(x);
    default:             throw Error("this op has no scalar kernel");
  }
}

double exactly(Binary op, double a, double b) {
  switch (op) {
    case Binary::pow:          return std::pow(a, b);
    case Binary::remainder:    return remainder_of(a, b);
    case Binary::floor_divide: return floor_quotient(a, b);
    case Binary::atan2:        return std::atan2(a, b);
    default:                   throw Error("this op has no scalar kernel");
  }
}
// clang-format on

/// By repeated squaring.
int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  int64_t square = base;
  bool fits = exponent >= 0 || base == 1 || base == -1;
  for (auto bits = static_cast<uint64_t>(exponent); fits && bits > 0; bits >>= 1) {
    if (bits & 1) fits = !__builtin_mul_overflow(result, square, &result);
    if (fits && bits > 1) fits = !__builtin_mul_overflow(square, square, &square);
  }
  if (!fits) throw Error("pow: i64 cannot hold {} to the power of {}; cast one of them to floats", base, exponent);
  return result;
}

int64_t integer_remainder(int64_t a, int64_t b) {
  if (b == 0) throw Error("remainder: {} is divided by the integer 0", a);
  const int64_t rest = b == -1 ? 0 : a % b;  // the least i64 over -1 would trap
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t integer_quotient(int64_t a, int64_t b) {
  if (b == 0) throw Error("floor_divide: {} is divided by the integer 0", a);
  if (b == -1) return static_cast<int64_t>(-static_cast<uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

template <class F>
void map_integers(const Run run, F f) {
  for (int64_t i = 0; i < run.size; ++i) run.out<int64_t>()[i] = f(*run.in<int64_t>(0, i), *run.in<int64_t>(1, i));
}

}  // namespace

void mend(const Run& run, DType dtype, Unary op) {
  with_float(dtype, [&]<class T>() {
    T* y = run.out<T>();
    for (int64_t i = 0; i < run.size; ++i) {
      if (std::isnan(y[i])) y[i] = static_cast<T>(exactly(op, *run.in<T>(0, i)));
    }
  });
}

void mend(const Run& run, DType dtype, Binary op) {
  with_float(dtype, [&]<class T>() {
    T* y = run.out<T>();
    for (int64_t i = 0; i < run.size; ++i) {
      if (std::isnan(y[i])) y[i] = static_cast<T>(exactly(op, *run.in<T>(0, i), *run.in<T>(1, i)));
    }
  });
}

/// Unsigned arithmetic wraps around, where signed overflow would be undefined.
void integer_binary(const Run& run, Binary op) {
  // clang-format off
  switch (op) {
    case Binary::multiply:     return map_integers(run, [](uint64_t u, uint64_t v) { return u * v; });
    case Binary::maximum:      return map_integers(run, [](int64_t u, int64_t v) { return std::max(u, v); });
    case Binary::minimum:      return map_integers(run, [](int64_t u, int64_t v) { return std::min(u, v); });
    case Binary::pow:          return map_integers(run, integer_power);
    case Binary::remainder:    return map_integers(run, integer_remainder);
    case Binary::floor_divide: return map_integers(run, integer_quotient);
    default:                   throw Error("this op has no kernel for i64");
  }
  // clang-format on
}

Tensor polygamma(int order, const Tensor& x) {
  const double factor = (order % 2 == 0 ? -1 : 1) * std::tgamma(order + 1);
  Tensor y = empty(x.shape(), x.type());
  with_float(x.dtype(), [&]<class T>() {
    const double start = order + (sizeof(T) == 4 ? series_start / 4 : series_start);
    for_each_run(y, {x}, 128, [=](const Run& run) {
      const T* in = run.in<T>(0);
      std::transform(in, in + run.size, run.out<T>(), [=](T v) { return factor * zeta(order + 1, v, start); });
    });
  });
  return y;
}

}  // namespace reel::kernels
