#include "testing.h"

namespace {

/// x^2, with a derivative of `factor` * x.
Tensor custom_square(const Tensor& x, double factor) {
  return record("custom_square", {x}, square(detach(x)), saving(x),
                [=](Backward& b, const Tensor& x) { b.add(0, factor * b.grad() * x); });
}

}  // namespace

TEST_CASE("gradcheck passes a right derivative and reports a wrong one with its place and both values") {
  const Tensor x = f64({1, 2, 3, 1}, {2, 2});
  const GradcheckReport right = gradcheck([](const Tensor& x) { return sum(custom_square(x, 2)); }, x);
  CHECK_THAT(right, Passes());
  CHECK(right.checked == 4);

  const GradcheckReport wrong = gradcheck([](const Tensor& x) { return sum(custom_square(x, 2.001)); }, x);
  CHECK_FALSE(Passes().match(wrong));
  REQUIRE(wrong.mismatches.size() == 1);
  CHECK(wrong.mismatches[0].index == Shape{1, 0});
  CHECK(wrong.mismatches[0].numeric == Approx(6));
  CHECK(wrong.mismatches[0].count == 4);
  CHECK_THAT(fmt::format("{}", wrong), Says("input 0[1, 0]", "6.003"));
}

TEST_CASE("gradcheck catches a missing derivative") {
  CHECK_FALSE(gradcheck([](const Tensor& x) { return square(detach(x)); }, f64({1, 2})).ok());
  CHECK_FALSE(gradcheck([](const Tensor& x) { return x + square(detach(x)); }, f64({1, 2})).ok());
  CHECK_FALSE(gradcheck([](const Tensor& x) { return custom_square(x, not_a_number); }, f64({1, 2})).ok());
}

TEST_CASE("gradcheck catches a fault that a plain sum would cancel") {
  CHECK_FALSE(gradcheck([](const Tensor& x) { return softmax(detach(x), 0); }, f64({1, 2})).ok());
}

TEST_CASE("gradcheck catches one missed row of an embedding") {
  ParameterStore params({.dtype = DType::f64});
  const nn::Embedding table(params.root() / "table", 50, 3);
  const auto loss = [&] { return sum(tanh(table(i64({3, 7})))) + sum(detach(table(i64({41})))); };
  const GradcheckReport report = gradcheck(loss, params);
  REQUIRE(report.mismatches.size() == 1);
  CHECK(report.mismatches[0].name == "table.weight");
  CHECK(report.mismatches[0].index[0] == 41);
  CHECK(report.mismatches[0].analytic == 0);
  CHECK(report.mismatches[0].count == 3);
}

TEST_CASE("gradcheck replays dropout and leaves the generator and the weights as they were") {
  ParameterStore params({.dtype = DType::f64});
  const nn::Linear layer(params.root(), 4, 6);
  const Tensor x = noise({3, 4}), before = clone(layer.weight);
  Generator generator(9);
  const Training training(generator);
  CHECK_THAT(gradcheck([&] { return tanh(dropout(layer(x))); }, params), Passes());
  CHECK(generator() == Generator(9)());
  CHECK_THAT(layer.weight, Near(before, 0));
}

TEST_CASE("gradcheck says why it cannot run") {
  Generator generator;
  const auto unrepeatable = [&](const Tensor& x) { return x * rand({2}, generator, x.type()); };
  CHECK_THAT(gradcheck(unrepeatable, f64({1, 2})).problem, Says("does not repeat"));
  CHECK_THAT(gradcheck([](const Tensor& x) { return x; }, f32({1})).problem, Says("input 0", "f64"));
  CHECK_THAT(gradcheck([](const Tensor& x) { return log(x); }, f64({-1})).problem, Says("nan"));
  ParameterStore nothing;
  CHECK_FALSE(gradcheck([] { return f64({1}); }, nothing).ok());
}
