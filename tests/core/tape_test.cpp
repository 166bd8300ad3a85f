#include "testing.h"

namespace {

struct Weight {
  ParameterStore params;
  Tensor w = params.root().parameter("w", {}, init::constant(3));
};

}  // namespace

TEST_CASE("nothing is recorded without a tape or under NoGrad") {
  const Weight model;
  CHECK_FALSE((model.w * 2).is_tracked());
  Tape tape;
  Tensor constant;
  {
    const NoGrad no_grad;
    constant = model.w * 2;
  }
  CHECK_THAT(tape.backward(constant * model.w)[model.w], Near({6}));
  CHECK_THROWS_WITH(tape.backward(constant), Says("not computed under this tape"));
}

TEST_CASE("create_graph gives derivatives of any order") {
  Tape tape;
  const Tensor x = tape.watch(f64({2}));
  Tensor y = pow(x, 4);
  for (double expected : {32, 48, 48, 24, 0}) {
    y = tape.grad(y, {x}, {.create_graph = true})[0];
    CHECK_THAT(y, Near({expected}));
  }
}

TEST_CASE("an inner tape records alone and takes the outer tape's tensors for leaves") {
  Tape outer;
  const Tensor x = outer.watch(f32({3})), y = x * x;
  {
    Tape inner;
    CHECK_THAT(inner.backward(y * y)[y], Near({18}));
  }
  CHECK_THAT(outer.backward(y)[x], Near({6}));
}

TEST_CASE("a tensor from an ended tape must be detached") {
  const Weight model;
  Tensor state;
  {
    const Tape first;
    state = model.w * 2;
  }
  Tape second;
  CHECK_THROWS_WITH(state * model.w, Says("detach"));
  CHECK_THAT(second.backward(detach(state) * model.w)[model.w], Near({6}));
}

TEST_CASE("a view of a parameter from before the tape is refused rather than losing its gradient") {
  const Weight model;
  const Tensor view = unsqueeze(model.w, 0);
  const Tape tape;
  CHECK_THROWS_WITH(view * 2, Says("view of a parameter"));
}

TEST_CASE("backward frees its records and grad keeps them") {
  Tape tape;
  const Tensor x = tape.watch(f32({1, 2})), y = x * x;
  CHECK_THROWS_WITH(tape.backward(y), Says("[2]", "reduce"));
  CHECK_THAT(tape.grad(y, {x}, {.upstream = f32({1, 0})})[0], Near({2, 0}));
  CHECK_THAT(tape.backward(y, f32({0, 1}))[x], Near({0, 4}));
  CHECK_THROWS_WITH(tape.backward(y, f32({0, 1})), Says("freed"));
}

TEST_CASE("a value that changes after it was saved is an error") {
  const Weight model;
  Tape tape;
  const Tensor y = model.w * model.w;
  optim::SGD(model.params, {.lr = 1}).step(tape.backward(2 * model.w));
  CHECK_THROWS_WITH(tape.backward(y), Says("multiply", "changed"));
  CHECK_THROWS_WITH(y.assign(ones({})), Says("in place"));
}

TEST_CASE("gradients never alias each other or the upstream") {
  Tape tape;
  const Tensor a = tape.watch(ones({2})), b = tape.watch(ones({2})), unused = tape.watch(ones({2}));
  const Tensor upstream = f32({1, 2});
  Gradients gradients = tape.backward(a + b, upstream);
  gradients[a].assign(gradients[a] * 10);
  CHECK_THAT(gradients[b], Near({1, 2}));

  const Gradients copy = gradients;
  gradients *= 2;
  gradients += copy;
  CHECK_THAT(gradients[b], Near({3, 6}));
  CHECK_THAT(copy[b], Near({1, 2}));
  CHECK_THAT(upstream, Near({1, 2}));
  CHECK_THAT(gradients[unused], Near({0, 0}));
  CHECK_FALSE(gradients.contains(unused));
  CHECK_THROWS_WITH(gradients[upstream], Says("watch"));
}

TEST_CASE("dropped tapes leave no memory behind") {
  const Weight model;
  const int64_t live = memory_stats().live_bytes;
  for (int i = 0; i < 10'000; ++i) {
    try {
      const Tape tape;
      const Tensor y = tanh(model.w * ones({8}));
      if (i % 2 == 0) matmul(y, ones({3}));
    } catch (const Error&) {
      continue;
    }
  }
  CHECK(memory_stats().live_bytes == live);
}

TEST_CASE("a very long tape needs no deep stack") {
  const auto chain = [](Tensor x) {
    for (int i = 0; i < 200'000; ++i) x = x + 1;
    return x;
  };
  CHECK_THAT(gradient(chain, f32({0})), Near({1}));
}

TEST_CASE("a user's op may have several outputs and ask which gradients are needed") {
  const auto sum_and_product = [](const Tensor& u, const Tensor& v) {
    return record("both", {u, v}, {detach(u) + detach(v), detach(u) * detach(v)}, saving(u, v),
                  [](Backward& b, const Tensor&, const Tensor& v) {
                    CHECK_FALSE(b.needs(1));
                    b.add(0, b.grad(0) + b.grad(1) * v);
                  });
  };
  CHECK_THAT(gradient([&](const Tensor& x) { return sum_and_product(x, f32({5}))[1]; }, f32({2})), Near({5}));
}

TEST_CASE("a derivative that leaves the ops cannot be differentiated silently") {
  Tape tape;
  const Tensor x = tape.watch(f32({2}));
  const Tensor y = record("mine", {x}, f32({4}), saving(), [](Backward& b) { b.add(0, detach(b.grad()) * 4); });
  CHECK_THAT(tape.grad(y, {x})[0], Near({4}));
  CHECK_THROWS_WITH(tape.grad(y, {x}, {.create_graph = true}), Says("mine", "first derivative only"));
  const Tensor z = record("bad", {x}, f32({4}), saving(), [](Backward& b) { b.add(0, ones({3})); });
  CHECK_THROWS_WITH(tape.backward(z), Says("bad", "[3]", "[1]"));
}

TEST_CASE("a hook gets the whole gradient once and may replace it") {
  const Weight model;
  Strings calls;
  Tape tape;
  const Tensor y = 2 * model.w;
  register_hook(model.w, [&](const Tensor& g) { calls.push_back(fmt::format("w {}", g.item<double>())); });
  register_hook(y, [](Tensor& g) { g = -g; });
  register_hook(y, [&](const Tensor& g) { calls.push_back(fmt::format("y {}", g.item<int64_t>())); });
  register_hook(ones({}), [&](const Tensor&) { calls.emplace_back("a constant"); });
  CHECK_THAT(tape.backward(y * y + y + model.w)[model.w], Near({-25}));
  REQUIRE(calls.size() == 2);
  CHECK(calls[0] == "y -13");
  CHECK_THAT(calls[1], Says("w -25"));
}

TEST_CASE("a parameter's hook runs as soon as backward has passed its first use") {
  const Weight early, late;
  Strings calls;
  Tape tape;
  const Tensor hidden = early.w * 2, y = record("probe", {hidden}, detach(hidden), saving(), [&](Backward&b) {
                                       calls.emplace_back("probe");
                                       b.add(0, b.grad());
                                     });
  register_hook(early.w, [&](const Tensor&) { calls.emplace_back("early"); });
  register_hook(late.w, [&](const Tensor&) { calls.emplace_back("late"); });
  static_cast<void>(tape.backward(y * late.w));
  CHECK(calls == Strings{"late", "probe", "early"});
}

TEST_CASE("a hook sees deferred products and changes no other gradient") {
  Tape tape;
  const Tensor w = tape.watch(ones({8, 8})), other = tape.watch(ones({1, 8})), turned = transpose(w, 0, 1);
  const Tensor y = matmul(ones({1, 8}), turned) + matmul(ones({1, 8}), turned);
  register_hook(turned, [](Tensor& g) { g = g + 1; });
  register_hook(y, [](const Tensor& g) { g.assign(g * 10); });
  const Gradients gradients = tape.backward(y + other, ones({1, 8}));
  CHECK_THAT(gradients[w], Near(full({8, 8}, 21)));
  CHECK_THAT(gradients[other], Near(ones({1, 8})));
}

TEST_CASE("a hook is differentiated under create_graph and must keep the shape") {
  Tape tape;
  const Tensor x = tape.watch(f64({2})), y = x * x * x, z = x * 1;
  register_hook(y, [&](Tensor& g) { g = g * x; });
  const Tensor first = tape.grad(y, {x}, {.create_graph = true})[0];  // 3 x^3
  CHECK_THAT(tape.grad(first, {x})[0], Near({36}));
  register_hook(z, [](Tensor& g) { g = ones({2}); });
  CHECK_THROWS_WITH(tape.backward(z), Says("register_hook", "[2]"));
}

TEST_CASE("a detached state carries its value from window to window and no gradient") {
  ParameterStore params({.dtype = DType::f64});
  const nn::LSTM lstm(params.root(), 2, 3);
  const Tensor x = noise({1, 6, 2}), whole = lstm(x).output;
  LSTMState state;
  for (int64_t t : {0, 3}) {
    const LSTMState constant = t == 0 ? LSTMState() : lstm(slice(x, 1, 0, t)).state;
    const auto window = [&](const Tensor& part) { return lstm(part, {}, constant).output; };
    Tape tape;
    const Tensor watched = tape.watch(x);
    const auto result = lstm(slice(watched, 1, t, t + 3), {}, detach(state));
    CHECK_THAT(result.output, Near(slice(whole, 1, t, t + 3), 1e-14));
    const Tensor expected = pad(gradient(window, slice(x, 1, t, t + 3)), {0, 0, t, 3 - t});
    CHECK_THAT(tape.backward(sum(result.output))[watched], Near(expected, 1e-14));
    state = result.state;
  }
}

TEST_CASE("the slips that would lose a gradient silently are refused or made to work") {
  STATIC_REQUIRE_FALSE(std::is_assignable_v<Tensor, Tensor>);
  const Weight model;
  Tape tape;
  const Tensor y = 2 * model.w;
  CHECK_THROWS_WITH(zeros({}).assign(y), Says("assign", "gradient would be lost"));
  register_hook(y, [](const Tensor& g) { return 10 * g; });
  CHECK_THAT(tape.backward(y)[model.w], Near({20}));
  model.w.assign(model.w - 1);
  CHECK_THAT(model.w, Near({2}));
}
