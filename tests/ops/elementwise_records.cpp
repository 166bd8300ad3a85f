#include <numbers>

#include "records.h"

namespace {

double soft(double x) { return std::log(1 + std::exp(x)); }
double hard(double x) { return std::clamp((x + 3) / 6, 0.0, 1.0); }

/// By its recurrence up to where log(x - 1/2) + 1 / (24 (x - 1/2)^2) has all the digits.
double psi(double x) {
  constexpr int steps = 5000;
  long double sum = 0;
  for (int k = 0; k < steps; ++k) sum += 1 / (static_cast<long double>(x) + k);
  const double far = x + steps - 0.5;
  return static_cast<double>(std::log(far) + 1 / (24 * far * far) - sum);
}

Tensor coins(const Shape& shape) { return noise(shape) > 0; }

/// Whole numbers, so that some are equal.
Tensor few(const Shape& shape) { return cast(2 * noise(shape), DType::i64); }

/// `assign(y, x[1])`, on a handle of its own.
template <class Assign>
auto compound(Assign assign) {
  return [=](const Inputs& x) {
    Tensor y = x[0] * 1;
    assign(y, x[1]);
    return y;
  };
}

}  // namespace

// clang-format off
std::vector<OpRecord> elementwise_records() {
  const Shape s{batch, 2, wide};
  const Inputs one{noise(s)}, above_zero{positive(s)}, two{noise({batch, 1, wide}), noise({2, 1})};
  const Inputs alike{noise(s), positive(s)}, integers{few(s), few({wide})}, booleans{coins(s), coins({wide})};
  const Inputs spread{3 * noise(s)}, special{f64({1, inf, not_a_number, -inf, 0})};
  const Inputs within_one{0.9 * tanh(noise(s))}, divided{3 * noise(s), where(coins({wide}), 1, -1) * positive({wide})};
  const Inputs whole{5 * few(s), 2 * few({wide}) + 1}, off_the_poles{few(s) + (0.5 + 0.2 * tanh(noise(s)))};
  return {
      {"operator+", two, OP(x[0] + x[1]), s, ORACLE(x[0][i] + x[1][i])},
      {"operator+ of integers", integers, OP(x[0] + x[1]), s, ORACLE(x[0][i] + x[1][i])},
      {"operator+ to itself", one, OP(x[0] + x[0]), s, ORACLE(2 * x[0][i])},
      {"operator-", two, OP(x[0] - x[1]), s, ORACLE(x[0][i] - x[1][i])},
      {"operator- from a number", one, OP(1 - x[0]), s, ORACLE(1 - x[0][i])},
      {"operator- alone", one, OP(-x[0]), s, ORACLE(-x[0][i])},
      {"operator*", two, OP(x[0] * x[1]), s, ORACLE(x[0][i] * x[1][i])},
      {"operator* of equal shapes", alike, OP(x[0] * x[1]), s, ORACLE(x[0][i] * x[1][i])},
      {"operator* by booleans", {noise(s), coins({wide})}, OP(x[0] * x[1]), s, ORACLE(x[0][i] * x[1][i])},
      {"operator/", {noise(s), positive({wide})}, OP(x[0] / x[1]), s, ORACLE(x[0][i] / x[1][i])},
      {"operator+=", alike, compound([](Tensor& a, const Tensor& b) { a += b; }), s, ORACLE(x[0][i] + x[1][i])},
      {"operator-=", alike, compound([](Tensor& a, const Tensor& b) { a -= b; }), s, ORACLE(x[0][i] - x[1][i])},
      {"operator*=", alike, compound([](Tensor& a, const Tensor& b) { a *= b; }), s, ORACLE(x[0][i] * x[1][i])},
      {"operator/=", alike, compound([](Tensor& a, const Tensor& b) { a /= b; }), s, ORACLE(x[0][i] / x[1][i])},
      {"pow", {positive(s), noise({wide})}, OP(pow(x[0], x[1])), s, ORACLE(std::pow(x[0][i], x[1][i]))},
      {"pow to a whole number", one, OP(pow(x[0], 3)), s, ORACLE(x[0][i] * x[0][i] * x[0][i])},
      {"pow to the square", one, OP(pow(x[0], 2)), s, ORACLE(x[0][i] * x[0][i])},
      {"pow to a negative number", above_zero, OP(pow(x[0], -2)), s, ORACLE(1 / (x[0][i] * x[0][i]))},
      {"pow to a fraction", above_zero, OP(pow(x[0], 1.5)), s, ORACLE(x[0][i] * std::sqrt(x[0][i]))},
      {"remainder", divided, OP(remainder(x[0], x[1])), s, ORACLE(x[0][i] - std::floor(x[0][i] / x[1][i]) * x[1][i])},
      {"remainder of integers", whole, OP(remainder(x[0], x[1])), s, ORACLE(x[0][i] - std::floor(x[0][i] / x[1][i]) * x[1][i])},
      {"floor_divide", divided, OP(floor_divide(x[0], x[1])), s, ORACLE(std::floor(x[0][i] / x[1][i]))},
      {"floor_divide of integers", whole, OP(floor_divide(x[0], x[1])), s, ORACLE(std::floor(x[0][i] / x[1][i]))},
      {"atan2", two, OP(atan2(x[0], x[1])), s, ORACLE(std::atan2(x[0][i], x[1][i]))},
      {"maximum", two, OP(maximum(x[0], x[1])), s, ORACLE(std::max(x[0][i], x[1][i]))},
      {"minimum", two, OP(minimum(x[0], x[1])), s, ORACLE(std::min(x[0][i], x[1][i]))},

      {"abs", one, OP(abs(x[0])), s, ORACLE(std::abs(x[0][i]))},
      {"square", one, OP(square(x[0])), s, ORACLE(x[0][i] * x[0][i])},
      {"sqrt", above_zero, OP(sqrt(x[0])), s, ORACLE(std::sqrt(x[0][i]))},
      {"exp", one, OP(exp(x[0])), s, ORACLE(std::exp(x[0][i]))},
      {"log", above_zero, OP(log(x[0])), s, ORACLE(std::log(x[0][i]))},
      {"sin", one, OP(sin(x[0])), s, ORACLE(std::sin(x[0][i]))},
      {"cos", one, OP(cos(x[0])), s, ORACLE(std::cos(x[0][i]))},
      {"tan", within_one, OP(tan(x[0])), s, ORACLE(std::tan(x[0][i]))},
      {"asin", within_one, OP(asin(x[0])), s, ORACLE(std::asin(x[0][i]))},
      {"acos", within_one, OP(acos(x[0])), s, ORACLE(std::acos(x[0][i]))},
      {"atan", spread, OP(atan(x[0])), s, ORACLE(std::atan(x[0][i]))},
      {"lgamma", off_the_poles, OP(lgamma(x[0])), s, ORACLE(std::log(std::abs(std::tgamma(x[0][i]))))},
      {"digamma", off_the_poles, OP(digamma(x[0])), s, ORACLE(psi(x[0][i]))},
      {"tanh", one, OP(tanh(x[0])), s, ORACLE(std::tanh(x[0][i]))},
      {"sigmoid", one, OP(sigmoid(x[0])), s, ORACLE(logistic(x[0][i]))},
      {"relu", one, OP(relu(x[0])), s, ORACLE(std::max(x[0][i], 0.0))},
      {"rsqrt", above_zero, OP(rsqrt(x[0])), s, ORACLE(std::pow(x[0][i], -0.5))},
      {"expm1", one, OP(expm1(x[0])), s, ORACLE(std::exp(x[0][i]) - 1)},
      {"log1p", above_zero, OP(log1p(x[0])), s, ORACLE(std::log(1 + x[0][i]))},
      {"erf", one, OP(erf(x[0])), s, ORACLE(1 - std::erfc(x[0][i]))},
      {"floor", spread, OP(floor(x[0])), s, ORACLE(std::floor(x[0][i]))},
      {"ceil", spread, OP(ceil(x[0])), s, ORACLE(std::ceil(x[0][i]))},
      {"round", spread, OP(round(x[0])), s, ORACLE(std::floor(x[0][i] + 0.5))},
      {"sign", one, OP(sign(x[0])), s, ORACLE(x[0][i] < 0 ? -1 : 1)},

      {"leaky_relu", one, OP(leaky_relu(x[0])), s, ORACLE(std::max(x[0][i], 0.01 * x[0][i]))},
      {"leaky_relu with slopes to learn", {noise(s), noise({2, 1})}, OP(leaky_relu(x[0], x[1])), s,
       ORACLE(x[0][i] * (x[0][i] > 0 ? 1 : x[1][i]))},
      {"elu", one, OP(elu(x[0], 0.5)), s, ORACLE(x[0][i] > 0 ? x[0][i] : 0.5 * (std::exp(x[0][i]) - 1))},
      {"selu", one, OP(selu(x[0])), s,
       ORACLE(x[0][i] > 0 ? 1.0507009873554805 * x[0][i] : 1.7580993408473766 * (std::exp(x[0][i]) - 1))},
      {"gelu", one, OP(gelu(x[0])), s, ORACLE(x[0][i] * std::erfc(-x[0][i] / std::sqrt(2)) / 2)},
      {"gelu_tanh", one, OP(gelu_tanh(x[0])), s,
       ORACLE(x[0][i] / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x[0][i] + 0.044715 * std::pow(x[0][i], 3)))))},
      {"silu", one, OP(silu(x[0])), s, ORACLE(x[0][i] * logistic(x[0][i]))},
      {"mish", one, OP(mish(x[0])), s, ORACLE(x[0][i] * std::tanh(soft(x[0][i])))},
      {"softplus", spread, OP(softplus(x[0])), s, ORACLE(soft(x[0][i]))},
      {"logsigmoid", spread, OP(logsigmoid(x[0])), s, ORACLE(std::log(logistic(x[0][i])))},
      {"hardsigmoid", spread, OP(hardsigmoid(x[0])), s, ORACLE(hard(x[0][i]))},
      {"hardswish", spread, OP(hardswish(x[0])), s, ORACLE(x[0][i] * hard(x[0][i]))},
      {"glu", one, OP(glu(x[0], 1)), {batch, 1, wide}, ORACLE(x[0][i] * logistic(x[0][{i[0], 1, i[2]}]))},

      {"isnan", special, OP(isnan(x[0])), {5}, ORACLE(std::isnan(x[0][i]))},
      {"isinf", special, OP(isinf(x[0])), {5}, ORACLE(std::isinf(x[0][i]))},
      {"isfinite", special, OP(isfinite(x[0])), {5}, ORACLE(std::isfinite(x[0][i]))},
      {"allclose", special, OP(tensor({allclose(x[0], x[0]), allclose(x[0] == 1, isfinite(x[0]) & (x[0] != 0))})), {2}, ORACLE(i[0] == 1 || !std::isnan(x[0][{2}]))},
      {"tril", one, OP(tril(x[0], 3)), s, ORACLE(i[2] <= i[1] + 3 ? x[0][i] : 0)},
      {"triu", one, OP(triu(x[0], 1)), s, ORACLE(i[2] > i[1] ? x[0][i] : 0)},
      {"operator==", integers, OP(x[0] == x[1]), s, ORACLE(x[0][i] == x[1][i])},
      {"operator!=", integers, OP(x[0] != x[1]), s, ORACLE(x[0][i] != x[1][i])},
      {"operator<", integers, OP(x[0] < x[1]), s, ORACLE(x[0][i] < x[1][i])},
      {"operator< of floats", two, OP(x[0] < x[1]), s, ORACLE(x[0][i] < x[1][i])},
      {"operator<=", integers, OP(x[0] <= x[1]), s, ORACLE(x[0][i] <= x[1][i])},
      {"operator>", integers, OP(x[0] > x[1]), s, ORACLE(x[0][i] > x[1][i])},
      {"operator>=", integers, OP(x[0] >= x[1]), s, ORACLE(x[0][i] >= x[1][i])},
      {"operator&", booleans, OP(x[0] & x[1]), s, ORACLE(x[0][i] * x[1][i])},
      {"operator|", booleans, OP(x[0] | x[1]), s, ORACLE(std::max(x[0][i], x[1][i]))},
      {"operator~", booleans, OP(~x[0]), s, ORACLE(1 - x[0][i])},
      {"where", {coins(s), two[0], two[1]}, OP(where(x[0], x[1], x[2])), s, ORACLE(x[0][i] == 1 ? x[1][i] : x[2][i])},
      {"masked_fill", {noise(s), coins({2, wide})}, OP(masked_fill(x[0], x[1], 7)), s, ORACLE(x[1][i] == 1 ? 7 : x[0][i])},
      {"clamp", one, OP(clamp(x[0], -0.5, 0.25)), s, ORACLE(std::clamp(x[0][i], -0.5, 0.25))},
      {"clamp between tensors", {one[0], -positive({wide}), positive({2, 1})}, OP(clamp(x[0], x[1], x[2])), s,
       ORACLE(std::clamp(x[0][i], x[1][i], x[2][i]))},
      {"clamp_min", one, OP(clamp_min(x[0], -0.5)), s, ORACLE(std::max(x[0][i], -0.5))},
      {"clamp_max", one, OP(clamp_max(x[0], 0.25)), s, ORACLE(std::min(x[0][i], 0.25))},
      {"length_mask", {i64({2, 0, 4})}, OP(length_mask(x[0], 4)), {batch, 4}, ORACLE(i[1] < x[0].id({i[0]}))},
  };
}
// clang-format on
