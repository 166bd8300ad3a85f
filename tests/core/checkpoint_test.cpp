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
  double factor = 1;
  Tape tape;
  const Tensor zero = tape.watch(zeros({}));  // at which the result is the same whatever the factor
  const Tensor y = checkpoint([&](const Tensor& u) { return u * factor; }, zero);
  const Tensor z = checkpoint([&](const Tensor& u) { return tanh(u + w) * 2; }, zero);
  factor = 5;
  CHECK_THROWS_WITH(tape.backward(y), Says("checkpoint", "other results"));
  w.assign(ones({}));
  CHECK_THROWS_WITH(tape.backward(z), Says("checkpoint", "changed since"));
}

TEST_CASE("checkpoint gives the first call's gradient after a capture has moved to another tensor") {
  for (bool create_graph : {false, true}) {
    Tape tape;
    const Tensor w = tape.watch(ones({}));
    Tensor state = 2 * w;
    const Tensor y = checkpoint([&](const Tensor& x) { return x * state; }, w);
    state = full({}, 5);
    CHECK_THAT(tape.grad(y, {w}, {create_graph})[0], Near({4}));
  }
}

TEST_CASE("a checkpoint's output that is also used inside it has its whole gradient") {
  const auto block = [](const std::vector<Tensor>& x) {
    const Tensor h = 2 * x[0];
    return std::vector{h, 3 * sin(h)};
  };
  Tape tape;
  const Tensor x = tape.watch(f64({0}));
  const std::vector<Tensor> y = checkpoint(block, {x});
  CHECK_THAT(tape.grad(y[0] + y[1], {y[0]})[0], Near({4}));
  register_hook(y[0], [](const Tensor& g) { return square(g); });
  CHECK_THAT(tape.backward(y[0] + y[1])[x], Near({32}));
}

TEST_CASE("checkpoint's second call finds the buffers as the first did") {
  ParameterStore params;
  const Tensor scale = params.root().buffer("scale", ones({}));
  const auto rescale = [&](const Tensor& x) {
    const Tensor next = (scale + mean(detach(x))) / 2;
    update_buffer(scale, next);
    return x / next;
  };
  const auto reread = [&](const Tensor& x) {
    update_buffer(scale, 2 * scale);
    return x * (scale + 0);
  };
  Generator generator;
  const Training training(generator);
  Tape tape;
  const Tensor x = tape.watch(f32({3}));
  const Tensor first = checkpoint(rescale, x);
  const Tensor second = checkpoint(reread, x);
  CHECK_THAT(tape.grad(first, {x})[0], Near({0.5}));
  CHECK_THAT(tape.grad(second, {x})[0], Near({4}));
  CHECK_THAT(scale, Near({4}));
}

TEST_CASE("tape.grad lets go of what it computed again for a checkpoint") {
  Tape tape;
  const Tensor x = tape.watch(ones({1024}));
  const Tensor y = sum(checkpoint([](const Tensor& u) { return sin(sin(sin(u))); }, x));
  const int64_t before = memory_stats().live_bytes;
  static_cast<void>(tape.grad(y, {x}));
  CHECK(memory_stats().live_bytes == before);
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
