#include "testing.h"

namespace {

struct Point {
  ParameterStore params{{.dtype = DType::f64}};
  Tensor x;

  explicit Point(const std::vector<double>& start)
      : x(params.root().parameter("x", {std::ssize(start)}, init::constant(0))) {
    x.assign(f64(start));
  }
};

}  // namespace

TEST_CASE("L-BFGS finds the bottom of Rosenbrock's valley and never raises the loss") {
  const Point at({-1.2, 1});
  const auto loss = [&] { return square(1 - at.x[0]) + 100 * square(at.x[1] - square(at.x[0])); };
  optim::LBFGS lbfgs(at.params, {.max_iter = 3, .tolerance_change = 1e-16, .history_size = 5});
  optim::LBFGSReport report{.loss = inf};
  int64_t evaluations = 0;
  while (!report.converged && evaluations < 100) {
    const double before = report.loss;
    report = lbfgs.step(loss);
    CHECK(report.loss <= before);
    CHECK(report.loss == loss().item<double>());
    evaluations += report.evaluations;
  }
  CHECK(report.converged);
  CHECK_THAT(at.x, Near({1, 1}));
}

TEST_CASE("L-BFGS solves least squares in f32 and leaves what is frozen") {
  ParameterStore params;
  const nn::Linear layer(params.root(), 3, 1);
  layer.bias.assign(f32({2}));
  params.freeze("bias");
  const Tensor x = cast(noise({30, 3}) * f64({1, 10, 0.1}), DType::f32);
  const Tensor y = linear(x, f32({1, -0.2, 3}, {1, 3}), f32({2}));
  optim::LBFGS(params, {.max_iter = 100}).step([&] { return mse_loss(layer(x), y); });
  CHECK_THAT(layer.weight, Near({1, -0.2, 3}, 1e-3));
  CHECK_THAT(layer.bias, Near({2}, 0));
}

TEST_CASE("L-BFGS backs off from a step that leaves the loss's domain") {
  const Point at({0.5});
  const Function barrier =
      GENERATE(Function(log), Function([](const Tensor& x) { return 2 * log(linalg::cholesky(unsqueeze(x, 0))); }));
  const optim::LBFGSReport report =
      optim::LBFGS(at.params, {.max_iter = 50}).step([&] { return sum(100 * at.x - barrier(at.x)); });
  CHECK(report.converged);
  CHECK_THAT(at.x, Near({0.01}));
}

TEST_CASE("L-BFGS refuses what it cannot minimize and an exception leaves no trial step behind") {
  const Point at({3});
  optim::LBFGS lbfgs(at.params);
  int calls = 0;
  const auto failing = [&] { return ++calls == 2 ? throw Error("stop") : sum(square(at.x)); };
  CHECK_THROWS_WITH(lbfgs.step(failing), "stop");
  CHECK_THAT(at.x, Near({3}, 0));
  CHECK_THROWS_WITH(lbfgs.step([&] { return sum(log(-at.x)); }), Says("not finite"));
  CHECK_THROWS_WITH(lbfgs.step([&] { return sum(dropout(at.x)); }), Says("under no guard"));
  const Point other({1});
  CHECK_THROWS_WITH(lbfgs.step([&] { return sum(other.x); }), Says("no parameter of this optimizer"));
  CHECK_THROWS_WITH(optim::LBFGS(at.params, {.history_size = 0}), Says("history_size"));
}

TEST_CASE("L-BFGS goes on past steps that are too short to change a loss in f32") {
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {1000}, init::constant(0));
  optim::LBFGS(params).step([&] { return mean(square(w - 1e5)); });
  CHECK_THAT(w / 1e5, Near(ones({1000}), 1e-4));
}

TEST_CASE("L-BFGS names a parameter that was read outside its function") {
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {}, init::constant(1));
  const Tensor outside = exp(params.root().parameter("v", {}, init::constant(1)));
  CHECK_THROWS_WITH(optim::LBFGS(params).step([&] { return square(w) + outside; }), Says("'v'", "outside"));
}
