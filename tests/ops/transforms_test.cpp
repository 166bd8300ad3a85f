#include "testing.h"

namespace {

/// (a, b) -> (a b, a^2, sin b)
Tensor curve(const Tensor& x) {
  const std::vector<Tensor> u = unbind(x);
  return stack({u[0] * u[1], square(u[0]), sin(u[1])});
}

/// a^3 b
Tensor monomial(const Tensor& x) { return pow(select(x, 0, 0), 3) * select(x, 0, 1); }

}  // namespace

TEST_CASE("the transforms give the derivatives of calculus with no tape") {
  const Tensor x = f64({2, 3});
  const double c = std::cos(3);
  CHECK_THAT(jacobian(curve, x), Near(f64({3, 2, 4, 0, 0, c}, {3, 2})));
  CHECK_THAT(vjp(curve, x, f64({1, 10, 100})).product, Near({43, 2 + 100 * c}));
  CHECK_THAT(vjp(monomial, x).product, Near({36, 8}));
  const auto [value, tangent] = jvp(curve, x, f64({1, 10}));
  CHECK_THAT(value, Near({6, 4, std::sin(3)}));
  CHECK_THAT(tangent, Near({23, 4, 10 * c}));
  CHECK_THAT(hessian(monomial, x), Near(f64({36, 12, 12, 0}, {2, 2})));
  CHECK_THAT(hvp(monomial, x, f64({1, 10})).product, Near({156, 12}));
  CHECK_FALSE((value.is_tracked() || tangent.is_tracked() || hessian(monomial, x).is_tracked()));
}

TEST_CASE("the transforms take several inputs") {
  const auto f = [](const std::vector<Tensor>& x) { return sum(square(x[0]) * x[1]); };
  const std::vector x{f64({1, 2}), f64({3})}, v{f64({1, 0}), f64({10})};
  CHECK_THAT(vjp(f, x).product[1], Near({5}));
  CHECK_THAT(jvp(f, x, v).product, Near({56}));
  CHECK_THAT(cat(hvp(f, x, v).product), Near({26, 40, 2}));
}

TEST_CASE("the transforms nest and do not confuse their variables") {
  const auto slope = [](const Function& f) { return [f](const Tensor& x) { return jvp(f, x, ones_like(x)).product; }; };
  CHECK_THAT(slope(slope(slope([](const Tensor& x) { return pow(x, 4); })))(f64({1, 2})), Near({24, 48}));
  // d/dx (x * d/dy (x + y) at y = x) is 1; a tape that took y for x would give 2.
  const auto outer = [&](const Tensor& x) { return x * slope([&](const Tensor& y) { return x + y; })(x); };
  CHECK_THAT(vjp(outer, f64({5})).product, Near({1}));
}

TEST_CASE("under a tape the transforms' results have gradients through fused ops") {
  ParameterStore params({.dtype = DType::f64});
  const nn::GRUCell cell(params.root(), 2, 3);
  const Tensor x = noise({1, 2}), v = noise({1, 2});
  const auto f = [&](const Tensor& u) { return cross_entropy(layer_norm(cell(u)), i64({1})); };
  const auto all = [&] {
    return sum(hessian(f, x)) + jvp(f, x, v).product + sum(hvp(f, x, v).product * jacobian(f, x));
  };
  CHECK_THAT(gradcheck(all, params), Passes());
}

TEST_CASE("the transforms give zeros for a constant or linear function and name a wrong shape") {
  const Tensor x = f64({2, 3});
  CHECK_THAT(jacobian([](const Tensor&) { return f64({1}); }, x), Near(zeros({1, 2})));
  CHECK_THAT(jvp([](const Tensor&) { return f64({1}); }, x, x).product, Near({0}));
  CHECK_THAT(hessian([](const Tensor& u) { return sum(u); }, x), Near(zeros({2, 2})));
  CHECK_THROWS_WITH(hessian(curve, x), Says("hessian", "[3]"));
  CHECK_THROWS_WITH(jvp(curve, x, f64({1})), Says("jvp", "[2]", "[1]"));
  CHECK_THROWS_WITH(vjp(curve, x, x), Says("vjp", "[3]", "[2]"));
}
