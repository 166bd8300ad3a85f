#include "testing.h"

namespace {

/// Has all that a second call could get wrong: dropout, buffers, a parameter and a captured tensor.
struct Network {
  ParameterStore params{{.dtype = DType::f64}};
  nn::Linear layer{params.root() / "layer", 4, 4};
  nn::BatchNorm norm{params.root() / "norm", 4};

  Tensor loss(const Tensor& input, bool checkpointed) const {
    const Tensor skip = sin(input);
    const Function block = [this, skip](const Tensor& x) { return tanh(dropout(norm(layer(x)), 0.3)) + skip; };
    const Function twice = [=](const Tensor& x) {
      return checkpointed ? checkpoint(block, block(x)) : block(block(x));
    };
    return sum(square(dropout(checkpointed ? checkpoint(twice, twice(input)) : twice(twice(input)))));
  }
};

}  // namespace

TEST_CASE("checkpoint changes no gradient and no buffer and no later dropout mask") {
  const Tensor input = noise({5, 4});
  const auto results = [&](bool checkpointed) {
    const Network network;
    Generator generator(1);
    const Training training(generator);
    Tape tape;
    const Tensor x = tape.watch(input);
    const Gradients gradients = tape.backward(network.loss(x, checkpointed));
    return std::vector{gradients[x],
                       gradients[network.layer.weight],
                       gradients[network.norm.bias],
                       network.norm.running_var,
                       network.norm.num_batches_tracked,
                       rand({1}, generator)};
  };
  const std::vector<Tensor> plain = results(false), checkpointed = results(true);
  for (size_t i = 0; i < plain.size(); ++i) CHECK_THAT(checkpointed[i], Near(plain[i], 1e-12));
}

TEST_CASE("checkpoint has second derivatives") {
  Network network;
  const Tensor x = noise({5, 4});
  Generator generator(1);
  const Training training(generator);
  CHECK_THAT(gradcheck([&] { return network.loss(x, true) / 100; }, network.params, {.order = 2}), Passes());
}

TEST_CASE("checkpoint takes several inputs and outputs of any kind") {
  const auto f = [](const std::vector<Tensor>& x) {
    const auto y = checkpoint(
        [](const std::vector<Tensor>& u) {
          return std::vector{u[0] * u[1], u[0], u[2], argmax(u[0], 0), exp(u[1])};
        },
        {x[0], x[1], f64({1, 2})});
    return y[0] * y[1] * y[2] + y[3];
  };
  CHECK_THAT(gradcheck(f, {f64({1, 2}), f64({3, 4})}, {.order = 2}), Passes());
}

TEST_CASE("checkpoint keeps its input and output and nothing between") {
  const auto deep = [](Tensor x) {
    for (int i = 0; i < 20; ++i) x = tanh(x);
    return x;
  };
  constexpr int64_t bytes = 4 * 1024;
  Tape tape;
  const Tensor x = tape.watch(ones({1024}));
  const int64_t before = memory_stats().live_bytes;
  const Tensor y = checkpoint(deep, x);
  CHECK(memory_stats().live_bytes == before + bytes);
  CHECK_THAT(deep(x), Near(y, 0));
  CHECK(memory_stats().live_bytes == before + 21 * bytes);
}

TEST_CASE("checkpoint refuses a function that has changed by the time of backward") {
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {}, init::constant(3));
  double factor = 2;
  Tape tape;
  const Tensor y = checkpoint([&](const Tensor& x) { return x * factor; }, w);
  const Tensor z = checkpoint([&](const Tensor& x) { return x + w; }, ones({}));
  factor = 5;
  CHECK_THROWS_WITH(tape.backward(y), Says("checkpoint", "other results"));
  w.assign(ones({}));
  CHECK_THROWS_WITH(tape.backward(z), Says("checkpoint", "changed since"));
}

TEST_CASE("checkpoint refuses a capture that has been detached since") {
  for (bool create_graph : {false, true}) {
    Tape tape;
    const Tensor w = tape.watch(ones({}));
    Tensor state = 2 * w;
    const Tensor y = checkpoint([&](const Tensor& x) { return x * state; }, w);
    state = detach(state);
    CHECK_THROWS_WITH(tape.grad(y, {w}, {create_graph}), Says("checkpoint", "other tensors"));
  }
}

TEST_CASE("hooks within a checkpoint act as they do without it") {
  const auto block = [](const Tensor& x) {
    register_hook(x, [](Tensor& g) { g = clamp(g, -1, 1); });
    Tensor inner = x * x, y = 3 * inner;
    register_hook(inner, [](Tensor& g) { g = -g; });
    register_hook(y, [](Tensor& g) { g = 2 * g; });
    return y;
  };
  for (bool create_graph : {false, true}) {
    Tape tape;
    const Tensor x = tape.watch(f64({0.5, 1}));  // the gradient is 5.5 - 12 x, clamped
    CHECK_THAT(tape.grad(sum(checkpoint(block, x) + 5.5 * x), {x}, {create_graph})[0], Near({-0.5, -1}));
  }
}
