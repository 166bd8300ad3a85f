#include "testing.h"

namespace {

struct Weights {
  ParameterStore params;
  Tensor w = params.root().parameter("w", {2}, init::constant(1));

  optim::StepReport step(optim::Optimizer& optimizer, double first, double second = 0) const {
    Tape tape;
    return optimizer.step(tape.backward(w * 1, f32({first, second})));
  }
};

}  // namespace

TEST_CASE_METHOD(Weights, "SGD follows PyTorch's momentum") {
  // Two gradients of 1 at a momentum of 0.9 give velocities of 1 and 1.9, or with dampening 0.5, 1 and 1.4.
  using Case = std::pair<optim::SGDOptions, double>;
  const auto [options, expected] = GENERATE(Case{{.lr = 0.1}, 0.8}, Case{{.lr = 0.1, .momentum = 0.9}, 0.71},
                                            Case{{.lr = 0.1, .momentum = 0.9, .dampening = 0.5}, 0.76},
                                            Case{{.lr = 0.1, .momentum = 0.9, .nesterov = true}, 1 - 0.19 - 0.271},
                                            Case{{.lr = 0.1, .weight_decay = 1}, 0.62});
  optim::SGD sgd(params, options);
  step(sgd, 1), step(sgd, 1);
  CHECK_THAT(select(w, 0, 0), Near({expected}));
}

TEST_CASE("Adam and AdamW follow PyTorch's formulas on each instruction set") {
  on_each_instruction_set([] {
    const Weights plain, coupled, decoupled;
    optim::Adam adam(plain.params, {.lr = 0.1}), decayed(coupled.params, {.lr = 0.1, .weight_decay = 0.1});
    optim::AdamW adamw(decoupled.params, {.lr = 0.1, .weight_decay = 0.1});
    plain.step(adam, 1), plain.step(adam, -1), coupled.step(decayed, 0.5), decoupled.step(adamw, 0.5);
    CHECK_THAT(plain.w, Near({0.905263, 1}));
    CHECK_THAT(coupled.w, Near({0.9, 0.9}));
    CHECK_THAT(decoupled.w, Near({0.89, 0.99}));
  });
}

TEST_CASE_METHOD(Weights, "clipping does not overflow and leaves small gradients alone") {
  optim::SGD sgd(params, {.lr = 1, .max_grad_norm = 1});
  CHECK(step(sgd, 3e20, 4e20).grad_norm == Approx(5e20));
  CHECK_THAT(w, Near({0.4, 0.2}));
  step(sgd, 0.3, 0.1);
  CHECK_THAT(w, Near({0.1, 0.1}));
}

TEST_CASE_METHOD(Weights, "a step that is not finite is skipped and counted") {
  optim::Adam adam(params, {.lr = 0.1});
  CHECK(step(adam, inf).skipped);
  CHECK(step(adam, 1, not_a_number).skipped);
  CHECK_FALSE(step(adam, 1).skipped);
  CHECK(adam.skipped_steps() == 2);
  CHECK_THAT(w, Near({0.9, 1}));
}

TEST_CASE_METHOD(Weights, "no moment of Adam becomes subnormal") {
  optim::Adam adam(params);
  step(adam, 10);
  int subnormal = 0;
  for (int i = 0; i < 2000; ++i) {
    step(adam, 0);
    for (const char* name : {"w.moment0", "w.moment1"}) {
      subnormal += std::fpclassify(*adam.state().at(name).data<float>()) == FP_SUBNORMAL;
    }
  }
  CHECK(subnormal == 0);
}

TEST_CASE_METHOD(Weights, "an optimizer goes on from its saved state and refuses that of another kind") {
  const Scratch scratch;
  optim::Adam before(params, {.lr = 0.1}), after(params);
  step(before, 1);
  save_tensors(before.state(), scratch / "adam");
  after.load_state(load_tensors(scratch / "adam"));
  step(after, -1);
  CHECK_THAT(w, Near({0.905263, 1}));
  CHECK(after.steps() == 2);

  optim::SGD sgd(params, {.momentum = 0.9});
  CHECK_THROWS_WITH(sgd.load_state(before.state()), Says("not that of SGD"));
  CHECK(sgd.steps() == 0);
  step(sgd, 1);
  CHECK_THROWS_WITH(after.load_state(sgd.state()), Says("not that of Adam"));
  CHECK_THROWS_WITH(optim::SGD(params).load_state(sgd.state()), Says("w.moment0"));
}

TEST_CASE_METHOD(Weights, "an optimizer refuses bad settings and another model's gradients") {
  CHECK_THROWS_WITH(optim::Adam(params, {.lr = -1}), Says("lr", "-1"));
  CHECK_THROWS_WITH(optim::Adam(params, {.beta2 = 1}), Says("beta"));
  const Weights other;
  optim::Adam adam(other.params);
  CHECK_THROWS_WITH(step(adam, 1), Says("none of these gradients"));
}

TEST_CASE_METHOD(Weights, "a schedule warms up and then decays the rate") {
  optim::SGD sgd(params, {.lr = 2, .schedule = optim::warmup(4, optim::linear_decay(8))});
  for (double expected : {0.5, 1.0, 1.5, 1.25, 1.0, 0.75, 0.5, 0.25, 0.0, 0.0}) CHECK(step(sgd, 1).lr == expected);
  CHECK_THAT(w, Near({1 - 6.75, 1}));
  CHECK(optim::exponential_decay(0.5)(3) == 0.125);
}

TEST_CASE("sequences are padded on the right and batched with others of their length") {
  const auto [ids, lengths] = optim::pad_sequences({{5, 6}, {}, {7}}, 9);
  CHECK_THAT(ids, Near(i64({5, 6, 9, 9, 7, 9}, {3, 2})));
  CHECK_THAT(lengths, Near({2, 0, 1}));

  const std::vector<Ids> expected{{1, 3}, {4, 0}, {2}};
  CHECK(optim::batches_by_length({7, 1, 9, 2, 5}, {.rows = 2}) == expected);
  CHECK(optim::batches_by_length({3, 1, 9, 2, 3, 2}, {.tokens = 6}) == std::vector<Ids>{{1, 3, 5}, {0, 4}, {2}});
  CHECK_THROWS_WITH(optim::batches_by_length({1}, {}), Says("positive"));
  Generator generator;
  CHECK(std::ranges::is_permutation(optim::batches_by_length({7, 1, 9, 2, 5}, {.rows = 2}, &generator), expected));
}

TEST_CASE("RMSprop and Adagrad follow their formulas") {
  const auto after_two_steps = [](const auto& make) {
    ParameterStore params({.dtype = DType::f64});
    Tensor w = params.root().parameter("w", {}, init::constant(1));
    auto optimizer = make(params);
    for (double g : {3, 4}) {
      Tape tape;
      optimizer.step(tape.backward(g * w));
    }
    return w;
  };
  const auto rmsprop = [](const ParameterStore& params) {
    return optim::RMSprop(params, {.lr = 0.1, .alpha = 0.75, .eps = 0, .momentum = 0.5});
  };
  CHECK_THAT(after_two_steps(rmsprop), Near({1 - 0.1 * 2 - 0.1 * (0.5 * 2 + 4 / std::sqrt(0.75 * 2.25 + 4))}, 1e-14));
  const auto centered = [](const ParameterStore& params) {
    return optim::RMSprop(params, {.lr = 0.1, .alpha = 0.5, .eps = 0, .centered = true});
  };
  CHECK_THAT(after_two_steps(centered), Near({1 - 0.1 * 2 - 0.4 / std::sqrt(10.25 - 2.75 * 2.75)}, 1e-14));
  const auto adagrad = [](const ParameterStore& params) {
    return optim::Adagrad(params, {.lr = 0.1, .lr_decay = 1, .initial_accumulator_value = 16, .eps = 0});
  };
  CHECK_THAT(after_two_steps(adagrad), Near({1 - 0.1 * 3 / 5 - 0.05 * 4 / std::sqrt(41)}, 1e-14));
}

TEST_CASE("groups scale the rate and replace the weight decay") {
  ParameterStore params;
  const auto make = [&](const char* name, const Shape& shape) {
    return params.root().parameter(name, shape, init::constant(1));
  };
  const Tensor a = make("a.w", {1, 1}), b = make("a.b", {1}), c = make("ab.w", {1, 1});
  const auto is_vector = [](const Parameter& p) { return p.value.dim() == 1; };
  optim::SGD sgd(params,
                 {.lr = 0.1,
                  .weight_decay = 1,
                  .groups = {{.prefix = "a", .lr_scale = 2}, {.where = is_vector, .lr_scale = 3, .weight_decay = 0}}});
  Tape tape;
  sgd.step(tape.backward(a + b + c));
  CHECK_THAT(cat({flatten(a), b, flatten(c)}), Near({0.6, 0.4, 0.8}));
  CHECK_THROWS_WITH(optim::Adam(params, {.groups = {{.prefix = "b"}}}), Says("'b'", "no parameter"));
}

TEST_CASE("the cosine and step and inverse-square-root schedules follow their formulas") {
  const auto at = [](const optim::Schedule& schedule, const Ids& steps) {
    std::vector<double> factors;
    for (int64_t step : steps) factors.push_back(schedule(step));
    return f64(factors);
  };
  CHECK_THAT(at(optim::cosine_decay(6, 0.2), {0, 2, 3, 6, 9}), Near({1, 0.8, 0.6, 0.2, 0.2}));
  CHECK_THAT(at(optim::step_decay(3, 0.5), {0, 2, 3, 6}), Near({1, 1, 0.5, 0.25}));
  CHECK_THAT(at(optim::inverse_sqrt(4), {0, 1, 3, 15}), Near({0.25, 0.5, 1, 0.5}));
}

TEST_CASE("Plateau waits out its patience and its cooldown and stops at the least rate") {
  ParameterStore params;
  optim::SGD sgd(params, {.lr = 8});
  optim::Plateau plateau(
      sgd, {.maximize = true, .factor = 0.5, .patience = 1, .threshold = 0.1, .cooldown = 1, .min_lr = 3});
  std::vector<double> rates;
  for (double metric : {-10.0, -9.5, -8.0, -8.0, not_a_number, -8.0, -8.0, -8.0})
    rates.push_back((plateau.step(metric), sgd.lr()));
  CHECK(rates == std::vector<double>{8, 8, 8, 8, 4, 4, 4, 3});
}

TEST_CASE("a moving average follows the weights and swaps with them") {
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {}, init::constant(8));
  optim::MovingAverage average(params, 0.75);
  for (double value : {0, 2}) w.assign(full({}, value)), average.update();
  average.swap();
  CHECK_THAT(w, Near({5}));
  average.swap();
  CHECK_THAT(w, Near({2}));
}

TEST_CASE("an optimizer refuses another kind's state even with as many moments") {
  const ParameterStore params;
  const optim::SGD sgd(params, {.momentum = 0.9});
  CHECK_THROWS_WITH(optim::Adagrad(params).load_state(sgd.state()), Says("not that of Adagrad"));
}

TEST_CASE("an optimizer on a scope leaves the rest of the store alone") {
  ParameterStore params;
  const Tensor a = params.root().parameter("a.w", {}, init::constant(1)),
               b = params.root().parameter("b.w", {}, init::constant(1));
  Tape tape;
  CHECK(optim::SGD(params.root() / "a", {.lr = 1}).step(tape.backward(3 * a + 4 * b)).grad_norm == 3);
  CHECK_THAT(stack({a, b}), Near({-2, 1}));
}
