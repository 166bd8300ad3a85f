#include "testing.h"

namespace {

Tensor rotation(int64_t size, uint64_t seed) {
  Generator generator(seed);
  return linalg::qr(randn({size, size}, generator, DType::f64)).Q;
}

/// What five Newton-Schulz iterations make of two singular values.
std::vector<double> flattened(double first, double second) {
  std::vector<double> values;
  for (double value : {first, second}) {
    double s = value / std::hypot(first, second);
    for (int i = 0; i < 5; ++i) s = 3.4445 * s - 4.775 * std::pow(s, 3) + 2.0315 * std::pow(s, 5);
    values.push_back(s);
  }
  return values;
}

/// A parameter of each kind that Muon tells apart.
struct Mixed {
  ParameterStore params;
  nn::Embedding embed{params.root() / "embed", 5, 4};
  nn::Linear layer{params.root() / "layer", 4, 3};

  void step(optim::Optimizer& optimizer) const {
    Tape tape;
    optimizer.step(tape.backward(sum(sin(layer(embed(i64({0, 2, 2, 4})))))));
  }
};

}  // namespace

TEST_CASE("Muon keeps the singular vectors of the momentum and flattens its singular values") {
  const auto [rows, columns] = GENERATE(table<int64_t, int64_t>({{2, 2}, {3, 7}, {7, 3}}));
  const Tensor left = slice(rotation(rows, 1), 1, 0, 2);
  const Tensor right = slice(rotation(columns, 2), 0, 0, 2);
  const auto with_singular_values = [&](const std::vector<double>& values) {
    return matmul(left * f64(values), right);
  };
  ParameterStore params({.dtype = DType::f64});
  const Tensor w = params.root().parameter("w", {rows, columns}, init::constant(1));
  optim::Muon muon(params, {.lr = 0.1, .weight_decay = 0.5, .momentum = 0.5});
  for (const Tensor& gradient : {with_singular_values({8, 1}), with_singular_values({2, 4})}) {
    Tape tape;
    muon.step(tape.backward(sum(w * gradient)));
  }

  // The velocities are {8, 1} and {6, 4.5}. Nesterov's form adds half of each to its gradient.
  const double step_size = 0.1 * 0.2 * std::sqrt(std::max(rows, columns));
  const Tensor first = 0.95 - step_size * with_singular_values(flattened(12, 1.5));
  const Tensor second = 0.95 * first - step_size * with_singular_values(flattened(5, 6.25));
  CHECK_THAT(w, Near(second, 1e-10));
}

TEST_CASE("Muon steps embeddings and biases as AdamW does") {
  const Mixed ours;
  const Mixed theirs;
  optim::Muon muon(ours.params,
                   {.lr = 0.1, .max_grad_norm = 0.5, .groups = {{.prefix = "layer.weight", .lr_scale = 0}}});
  optim::AdamW adamw(
      theirs.params,
      {.lr = 0.1, .weight_decay = 0.1, .max_grad_norm = 0.5, .groups = {{.prefix = "layer.weight", .lr_scale = 0}}});
  for (int step = 0; step < 3; ++step) {
    ours.step(muon);
    theirs.step(adamw);
  }
  CHECK_THAT(ours.embed.weight, Near(theirs.embed.weight));
  CHECK_THAT(ours.layer.bias, Near(theirs.layer.bias));
}

TEST_CASE("Muon leaves positions and excluded matrices to AdamW") {
  ParameterStore params;
  const nn::LearnedPositions learned(params.root() / "learned", 3, 2);
  const nn::RelativePositions relative(params.root() / "relative", 2);
  const nn::Linear head(params.root() / "head", 2, 3);
  const auto is_head = [](const Parameter& p) { return p.name == "head.weight"; };
  optim::Muon muon(params, {.lr = 0.1, .weight_decay = 0, .exclude = is_head});
  const auto all_weights = [&] {
    return cat({flatten(learned.weight), flatten(relative.weight), flatten(head.weight)});
  };
  const Tensor before = all_weights();
  {
    Tape tape;
    muon.step(tape.backward(sum(all_weights())));
  }
  CHECK_THAT(all_weights(), Near(before - 0.1));  // Adam's first step is the rate times the gradient's sign
}

TEST_CASE("Muon takes the same step in any precision") {
  const auto after_a_step = [](Precision precision) {
    ParameterStore params;
    const Tensor w = params.root().parameter("w", {128, 128}, init::normal(0, 1));
    Tape tape;
    const Gradients gradients = tape.backward(sum(sin(w)));
    const PrecisionGuard guard(precision);
    optim::Muon(params, {.lr = 1}).step(gradients);
    return detach(w);
  };
  CHECK_THAT(after_a_step(Precision::bf16), Near(after_a_step(Precision::f32), 0));
}

TEST_CASE("Muon only decays a matrix whose gradient is zero") {
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {1, 2}, init::constant(1));
  Tape tape;
  optim::Muon(params, {.lr = 0.5}).step(tape.backward(sum(w * 0)));
  CHECK_THAT(flatten(w), Near({0.95, 0.95}));
}

TEST_CASE("Muon keeps one moment for a matrix and goes on from its state") {
  const Mixed first;
  optim::Muon muon(first.params, {.lr = 0.1});
  first.step(muon);
  CHECK(muon.state().contains("embed.weight.moment1"));
  CHECK(!muon.state().contains("layer.weight.moment1"));

  const Mixed second;
  second.params.root().copy_from(first.params);
  optim::Muon resumed(second.params);
  resumed.load_state(muon.state());
  first.step(muon);
  second.step(resumed);
  CHECK_THAT(second.layer.weight, Near(first.layer.weight, 0));
}

TEST_CASE("Muon refuses options that cannot train") {
  const ParameterStore params;
  CHECK_THROWS_WITH(optim::Muon(params, {.momentum = 1}), Says("momentum", "below 1"));
  CHECK_THROWS_WITH(optim::Muon(params, {.ns_steps = 0}), Says("ns_steps", "at least 1"));
}
