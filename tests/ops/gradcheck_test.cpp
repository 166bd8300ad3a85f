#include "testing.h"

namespace {

constexpr int line_of_custom_square = __LINE__ + 5;

/// x^2, with a derivative of `factor` * x.
Tensor custom_square(const Tensor& x, double factor) {
  const auto derivative = [=](Backward& b, const Tensor& x) { b.add(0, factor * b.grad() * x); };
  return record("custom_square", {x}, square(detach(x)), saving(x), derivative);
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
  CHECK_THAT(gradcheck([](const Tensor& x) { return x > 0; }, f64({1})).problem, Says("returns boolean"));
  CHECK_THAT(gradcheck([](const Tensor& x) { return log(x); }, f64({-1})).problem, Says("nan"));
  ParameterStore nothing;
  CHECK_FALSE(gradcheck([] { return f64({1}); }, nothing).ok());
}

TEST_CASE("gradcheck names the wrong op among right ones and its line") {
  ParameterStore params({.dtype = DType::f64});
  const nn::LSTMCell cell(params.root() / "cell", 3, 4);
  const Tensor x = noise({5, 2, 3});
  for (bool fast : {false, true}) {
    const auto loss = [&] {
      LSTMState state;
      for (const Tensor& step : unbind(x)) {
        state = cell(step, state);
        state.h = checkpoint([](const Tensor& h) { return relu(h) + custom_square(h, 2.01); }, state.h);
      }
      return logsumexp(state.h - detach(amax(state.h))) + detach(amax(state.h));
    };
    const GradcheckReport report = gradcheck(loss, params, {.fast = fast});
    REQUIRE(report.mismatches.size() == 4);
    for (const GradcheckMismatch& mismatch : report.mismatches) {
      CHECK(mismatch.op == "custom_square");
      CHECK_FALSE(mismatch.is_cut);
      if (REEL_HAS_BACKTRACE)
        CHECK_THAT(mismatch.location, Says(fmt::format("gradcheck_test.cpp:{}", line_of_custom_square)));
    }
    CHECK_THAT(to_string(report), Says("the derivative of custom_square", "is wrong"));
  }
}

TEST_CASE("gradcheck names the op before which a gradient is cut or at which it turns NaN") {
  const Tensor x = f64({1, 2});
  const GradcheckReport cut = gradcheck([](const Tensor& x) { return exp(sin(x) / detach(x)); }, x);
  CHECK_THAT(to_string(cut), Says("stops before divide", "detached"));
  CHECK_THAT(to_string(gradcheck([](const Tensor& x) { return detach(x); }, x)), Says("the output is a constant"));
  const auto hidden_root = [](const Tensor& x) { return where(x > 1.5, sqrt(x - 1.5), 0); };
  CHECK(gradcheck(hidden_root, x).mismatches.at(0).op == "sqrt");
  const auto reversed = [](const Tensor& x) {
    Tensor y = exp(x);
    register_hook(y, [](Tensor& g) { g = -g; });
    return y;
  };
  CHECK_THAT(to_string(gradcheck(reversed, x)), Says("no op", "hook"));
}

TEST_CASE("gradcheck names an op that overwrites a gradient instead of adding to it") {
  const auto careless = [](const Tensor& x) {
    return record("careless", {x}, clone(detach(x)), saving(),
                  [](Backward& b) { b.destination(0).tensor.assign(b.grad()); });
  };
  const auto f = [&](const Tensor& x) {
    const Tensor first = careless(x);
    return first * exp(x);
  };
  CHECK(gradcheck(f, f64({1, 2})).mismatches.at(0).op == "careless");
}

TEST_CASE("gradcheck tells a kink from a fault") {
  const Tensor x = f64({0, 3e-6, -1e-7, 1});
  for (bool fast : {false, true}) {
    const GradcheckReport corner = gradcheck(relu, x, {.fast = fast});
    CHECK_THAT(corner, Passes());
    if (!fast) CHECK(corner.kinks == 2);  // a shorter step clears the one at 3e-6
    CHECK_THAT(gradcheck([](const Tensor& x) { return floor(x) + x; }, x, {.fast = fast}), Passes());
    CHECK_THAT(gradcheck([](const Tensor& x) { return amax(x); }, f64({5, 2, 5, 5}), {.fast = fast}), Passes());
  }
  const auto sloped = [](double slope) {
    return [=](const Tensor& x) {
      return record("bent", {x}, relu(detach(x)), saving(), [=](Backward& b) { b.add(0, slope * b.grad()); });
    };
  };
  CHECK(gradcheck(sloped(0.3), f64({0})).kinks == 1);
  CHECK(gradcheck(sloped(1.1), f64({0})).mismatches.at(0).op == "bent");
  CHECK_FALSE(gradcheck(sloped(0.3), f64({3e-6})).ok());
  CHECK_FALSE(gradcheck(sloped(0.3), f64({1e-7})).ok());
  CHECK(gradcheck([](const Tensor& x) { return relu(x) + custom_square(x + 1, 4); }, f64({0})).mismatches.at(0).op ==
        "custom_square");
}

TEST_CASE("fast gradcheck takes a few calls for a large tensor and still finds one wrong element") {
  const Tensor x = noise({100, 100}), one = reshape(arange(10'000) == 4321, x.shape());
  int calls = 0;
  const auto with_factor = [&](double factor) {
    return [&, factor](const Tensor& x) { return ++calls, where(one, custom_square(x, factor), sin(x)); };
  };
  const GradcheckReport right = gradcheck(with_factor(2), x, {.fast = true});
  CHECK_THAT(right, Passes());
  CHECK(right.checked == 10'000);
  CHECK(calls < 10);
  CHECK(gradcheck(with_factor(2.2), x, {.fast = true}).mismatches.at(0).index == Shape{43, 21});
  CHECK(calls < 150);
}

TEST_CASE("gradcheck finds what is wrong only at second order") {
  const Tensor x = f64({1, 2});
  const auto captured = [](const Tensor& x) {
    const Tensor y = exp(detach(x));
    return record("my_exp", {x}, y, saving(), [y](Backward& b) { b.add(0, b.grad() * y); });
  };
  CHECK_THAT(gradcheck(captured, x), Passes());
  CHECK_THAT(to_string(gradcheck(captured, x, {.order = 2})), Says("derivative of my_exp", "saving", "order 2"));

  const auto two_faced = [](const Tensor& x) {
    return record("two_faced", {x}, 2 * detach(x), saving(),
                  [](Backward& b) { b.add(0, b.grad() * (b.recording() ? 3 : 2)); });
  };
  CHECK_THAT(gradcheck(two_faced, x), Passes());
  CHECK(gradcheck(two_faced, x, {.order = 2}).mismatches.at(0).op == "two_faced");
  CHECK_THAT(gradcheck([](const Tensor& x) { return custom_square(x, 2); }, x, {.order = 3}), Passes());
}

TEST_CASE("gradcheck catches a derivative that mishandles its upstream gradient or its destination") {
  const auto with = [](const std::function<void(Backward&, const Tensor&)>& derivative, bool summed) {
    const auto f = [=](const Tensor& x) {
      return record("mine", {x}, summed ? sum(detach(x)) : clone(detach(x)), saving(x), derivative);
    };
    return gradcheck(f, f64({1, 2, 3, 4, 5, 6})).mismatches.at(0).op;
  };
  CHECK(with([](Backward& b, const Tensor& x) { b.add(0, ones_like(x)); }, true) == "mine");
  CHECK(with([](Backward& b, const Tensor&) { b.add(0, relu(b.grad())); }, false) == "mine");
  CHECK(with([](Backward& b, const Tensor&) { b.add(0, -relu(-b.grad())); }, false) == "mine");
  CHECK(with([](Backward& b, const Tensor&) { b.destination(0).tensor.assign(b.grad()); }, false) == "mine");
}

TEST_CASE("large outputs neither fail a right gradient nor pass a missing one") {
  const Tensor x = f64({1, 2, 3});
  CHECK_THAT(gradcheck([](const Tensor& x) { return exp(x); }, linspace(-10, 10, 9, DType::f64)), Passes());
  CHECK_THAT(gradcheck(silu, 10 * noise({1000})), Passes());
  CHECK_THAT(gradcheck([](const Tensor& x) { return masked_fill(x, x > 2.5, -1e9); }, x), Passes());
  CHECK(gradcheck([](const Tensor& x) { return masked_fill(detach(x), x > 2.5, -1e12); }, x).mismatches.size() == 1);
  CHECK_THAT(gradcheck([](const Tensor& x) { return sum(sin(x)) + 1e12; }, x).problem, Says("1e+12", "rounding"));
  CHECK_THAT(gradcheck([](const Tensor& x) { return sum(detach(x)) + 1e14; }, x).problem, Says("rounding"));
}

TEST_CASE("gradcheck passes an undefined input through") {
  const auto f = [](const std::vector<Tensor>& x) { return linear(x[0], x[1], x[2]); };
  CHECK_THAT(gradcheck(f, {noise({2}), noise({3, 2}), Tensor()}), Passes());
}

TEST_CASE("rounding does not fail a gradient that is truly zero") {
  const auto cancelling = [](const Tensor& x) { return sum(3000 * softmax(x, 0)); };
  CHECK_THAT(gradcheck(cancelling, noise({30})), Passes());
}
