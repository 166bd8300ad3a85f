#include <reel/core/cpu/loops.h>
#include <reel/ops/cpu/scalar_math.h>

#include <cmath>

namespace reel::kernels {
namespace {

constexpr int64_t cost_of_libm = 32;
constexpr int64_t cost_of_integer_power = 16;

template <class T, class F>
void map_each(const Tensor& y, const Tensor& x, F f) {
  for_each_row(y, {x}, cost_of_libm, [f](const Row row) {
    for (int64_t i = 0; i < row.size; ++i) row.out<T>()[i] = f(row.in<T>(0)[i]);
  });
}

template <class T, class F>
void map_pairs(const Tensor& y, const Tensor& a, const Tensor& b, int64_t cost, F f) {
  for_each_row(y, {a, b}, cost, [f](const Row row) {
    for (int64_t i = 0; i < row.size; ++i) row.out<T>()[i] = f(row.in<T>(0)[i], row.in<T>(1)[i]);
  });
}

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

}  // namespace

void unary_by_libm(Unary op, const Tensor& x, const Tensor& y) {
  with_float(x.dtype(), [&]<class T>() {
    // clang-format off
    switch (op) {
      case Unary::expm1: return map_each<T>(y, x, [](T v) { return std::expm1(v); });
      case Unary::log1p: return map_each<T>(y, x, [](T v) { return std::log1p(v); });
      case Unary::sin:   return map_each<T>(y, x, [](T v) { return std::sin(v); });
      case Unary::cos:   return map_each<T>(y, x, [](T v) { return std::cos(v); });
      case Unary::erf:   return map_each<T>(y, x, [](T v) { return std::erf(v); });
      default:           throw Error("this op has no kernel");
    }
    // clang-format on
  });
}

void power(const Tensor& base, const Tensor& exponent, const Tensor& y) {
  if (y.dtype() == DType::i64) return map_pairs<int64_t>(y, base, exponent, cost_of_integer_power, integer_power);
  with_float(y.dtype(), [&]<class T>() {
    map_pairs<T>(y, base, exponent, cost_of_libm, [](T u, T v) { return std::pow(u, v); });
  });
}

}  // namespace reel::kernels
