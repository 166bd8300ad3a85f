// The elementwise functions over their whole range, against the C library.
#include <numbers>

#include "testing.h"

namespace {

/// Each result has the relative error, or is the same infinity or NaN.
void check_against(const Tensor& actual, const std::vector<double>& exact, double error) {
  const Tensor expected = cast(cast(f64(exact), DType::f32), DType::f64);
  const Tensor units = where(isfinite(expected), clamp_min(abs(expected), 1e-37), 1);
  CHECK_THAT(actual.dtype() == DType::f32 ? cast(actual, DType::f64) / units : actual,
             Near(expected / units, error / 2));
}

Tensor all_sizes() {
  const Tensor sweep = (arange(-400, 400) + 0.5) / 100;
  const Tensor sizes = pow(10, sweep * 9);
  return cat({sweep, sweep / 4, 9 * sweep, sizes, -sizes, f32({0, 1, -1, 2, -2, 88.5, inf, -inf, not_a_number})});
}

}  // namespace

TEST_CASE("the functions of f32 keep their relative accuracy at every size and on each instruction set") {
  const Tensor x = all_sizes();
  const auto check = [&](const char* name, Tensor (*op)(const Tensor&), double (*exact)(double)) {
    INFO(name);
    std::vector<double> expected = x.to_vector<double>();
    for (double& value : expected) value = exact(value);
    on_each_instruction_set([&] { check_against(op(x), expected, 1e-6); });
  };
  check("expm1", expm1, std::expm1);
  check("log1p", log1p, std::log1p);
  check("sin", sin, std::sin);
  check("cos", cos, std::cos);
  check("tan", tan, std::tan);
  check("asin", asin, std::asin);
  check("acos", acos, std::acos);
  check("atan", atan, std::atan);
  check("erf", erf, std::erf);
  check("round", round, std::nearbyint);
  check("lgamma", lgamma, std::lgamma);
  check("softplus", softplus, [](double v) { return v > 40 ? v : std::log1p(std::exp(v)); });
}

TEST_CASE("so do the functions of two") {
  const Tensor values = f32({0, -0.0, 1, -1, 0.1, -0.3, 2.5, 7, -7, 1e-20, 3e12, -1e30, inf, -inf, not_a_number});
  const Tensor a = repeat_interleave(values, values.numel(), 0);
  const Tensor b = tile(values, {values.numel()});
  const auto check = [&](const char* name, Tensor (*op)(const Operand&, const Operand&),
                         double (*exact)(double, double)) {
    INFO(name);
    std::vector<double> expected = a.to_vector<double>();
    std::ranges::transform(expected, b.to_vector<double>(), expected.begin(), exact);
    on_each_instruction_set([&] { check_against(op(a, b), expected, 1e-6); });
  };
  check("pow", pow, std::pow);
  check("atan2", atan2, std::atan2);
  check("remainder", remainder, [](double u, double v) {
    const double rest = std::fmod(u, v);
    return rest * v < 0 ? rest + v : rest;
  });
}

TEST_CASE("a power by a number is the C library's") {
  const Tensor x = f32({0, 0.5, -0.5, 3, -3, inf, not_a_number});
  for (const double exponent : {0.0, 1.0, 2.0, 3.0, -1.0, -2.0, 7.0, 8.0, -8.0, 9.0, 0.5, -0.5, 1.5}) {
    INFO(exponent);
    std::vector<double> expected = x.to_vector<double>();
    for (double& value : expected) value = std::pow(value, exponent);
    check_against(pow(x, exponent), expected, 1e-6);
  }
  CHECK_THAT(gradient([](const Tensor& x) { return pow(x, 0) + pow(x, 1) + pow(x, -8); }, f32({1})), Near({-7}));
  CHECK_THAT(gradient([](const Tensor& x) { return pow(x, 0) + pow(x, 1) + pow(x, 2); }, f32({0})), Near({1}));
}

TEST_CASE("digamma and its derivative have their known values") {
  constexpr double gamma = std::numbers::egamma;
  constexpr double pi_squared = std::numbers::pi * std::numbers::pi;
  const double at_half = -gamma - 2 * std::numbers::ln2;
  for (auto* make : {f32, f64}) {
    const double tolerance = make == f32 ? 2e-7 : 1e-14;
    const Tensor x = make({1, 0.5, -0.5, 3}, {-1});
    CHECK_THAT(digamma(x), Near({-gamma, at_half, at_half + 2, 1.5 - gamma}, tolerance));
    CHECK_THAT(gradient(digamma, x),
               Near({pi_squared / 6, pi_squared / 2, pi_squared / 2 + 4, pi_squared / 6 - 1.25}, tolerance));
    CHECK_THAT(digamma(make({0, -2, inf, -inf, not_a_number}, {-1})),
               Near({-inf, not_a_number, inf, not_a_number, not_a_number}));
  }
}

TEST_CASE("division rounds down as Python's does") {
  CHECK(floor_divide(i64({7, -7, 7, -7, INT64_MIN}), i64({2, 2, -2, -2, -1})).to_vector<int64_t>() ==
        Ids{3, -4, -4, 3, INT64_MIN});
  CHECK(remainder(i64({7, -7, 7, -7, INT64_MIN}), i64({2, 2, -2, -2, -1})).to_vector<int64_t>() ==
        Ids{1, 1, -1, -1, 0});
  CHECK_THAT(floor_divide(f64({1, -1, 1}), f64({0.1, inf, 0})), Near({9, -1, inf}));
  CHECK_THAT(floor_divide(f32({1, -1, 1}), f32({0.1, inf, 0})), Near({9, -1, inf}));
  CHECK_THROWS_WITH(remainder(i64({3}), 0), Says("remainder", "0"));
  CHECK_THROWS_WITH(floor_divide(i64({3}), 0), Says("floor_divide", "0"));
}

TEST_CASE("normal draws are Box and Muller's of the SplitMix64 words on each instruction set") {
  constexpr int64_t count = 5003;
  Generator words(Generator(2)());
  std::vector<double> units(2 * count);
  for (double& unit : units) unit = static_cast<double>(words() >> 11) * 0x1p-53;
  std::vector<double> normals(count);
  for (int64_t i = 0; i < count; ++i) {
    normals[i] = std::sqrt(-2 * std::log(1 - units[2 * i])) * std::cos(2 * std::numbers::pi * units[2 * i + 1]);
  }
  on_each_instruction_set([&] {
    Generator first(2);
    Generator second(2);
    CHECK(std::ranges::equal(rand({2 * count}, first, DType::f64).to_vector<double>(), units));
    CHECK_THAT(randn({count}, second, DType::f64), Near(f64(normals), 1e-14));
  });
}
