// Where two features of the tape meet, one case at a time. random_programs_test.cpp mixes them at random.
#include <reel/core/internal/tape_state.h>

#include <future>

#include "testing.h"

namespace {

struct Weight {
  ParameterStore params;
  Tensor w = params.root().parameter("w", {}, init::constant(3));
};

/// x^3, whose derivative is a loop.
Tensor looped_cube(const Tensor& x) {
  return record("looped_cube", {x}, pow(detach(x), 3), saving(x), [](Backward& b, const Tensor& x) {
    std::vector<double> slopes = x.to_vector<double>();
    for (double& value : slopes) value = 3 * value * value;
    b.add(0, b.grad() * cast(tensor(slopes, x.shape()), x.dtype()));
  });
}

Tensor capturing_exp(const Tensor& x) {
  const Tensor y = exp(detach(x));
  return record("capturing_exp", {x}, y, saving(), [y](Backward& b) { b.add(0, b.grad() * y); });
}

}  // namespace

TEST_CASE("a hook that steps its weight leaves the other gradients as they were") {
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {2, 4}, init::constant(1));
  Tape tape;
  const Tensor x = tape.watch(ones({4, 4}));
  register_hook(w, [&](const Tensor& g) { w.assign(detach(w) - 0.1 * g); });
  const Tensor skip = sum(x);
  CHECK_THAT(tape.backward(skip + sum(matmul(w, x)))[x], Near(full({4, 4}, 3)));
  CHECK_THAT(w, Near(full({2, 4}, 0.6)));
}

TEST_CASE_METHOD(Weight, "a parameter is frozen or not as it was when an op read it") {
  const bool is_frozen_first = GENERATE(false, true);
  Tape tape;
  const Tensor x = tape.watch(ones({}));
  is_frozen_first ? params.freeze("w") : params.unfreeze("w");
  const Tensor y = sum(w * x * x);
  is_frozen_first ? params.unfreeze("w") : params.freeze("w");
  const Tensor slope = tape.grad(y, {x}, {.create_graph = true})[0];
  params.unfreeze("w");
  CHECK_THAT(tape.backward(y + sum(slope))[w], Near({is_frozen_first ? 0.0 : 3.0}));
}

TEST_CASE("an op with nothing to do still gives a tensor of its own") {
  const std::vector<std::pair<std::string, Function>> ops{
      {"expand",
       [](const Tensor& x) {
         return expand(x, {1, 3});
       }},
      {"reshape",
       [](const Tensor& x) {
         return reshape(x, {1, 3});
       }},
      {"flatten", [](const Tensor& x) { return flatten(x, 1); }},
      {"contiguous", contiguous},
      {"cast", [](const Tensor& x) { return cast(x, DType::f32); }},
      {"dropout", [](const Tensor& x) { return dropout(x); }},
      {"flip", [](const Tensor& x) { return flip(x, {}); }},
      {"tile",
       [](const Tensor& x) {
         return tile(x, {1, 1});
       }},
      {"pad",
       [](const Tensor& x) {
         return pad(x, {0, 0});
       }},
      {"a user's",
       [](const Tensor& x) { return record("same", {x}, x, saving(), [](Backward& b) { b.add(0, b.grad()); }); }}};
  for (const auto& [name, op] : ops) {
    INFO(name);
    Tape tape;
    const Tensor x = tape.watch(ones({1, 3}));
    const Tensor y = op(x);
    const Tensor loss = sum(y) + 5 * sum(x);
    CHECK_THAT(tape.grad(loss, {y})[0], Near({1, 1, 1}));
    register_hook(y, [](const Tensor& g) { return 10 * g; });
    CHECK_THAT(tape.backward(loss)[x], Near({15, 15, 15}));
    const NoGrad no_grad;
    CHECK_FALSE(op(x).is_tracked());
  }
}

TEST_CASE("a write through an old pointer reaches products and is noticed by backward") {
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {5, 2}, init::constant(1));
  auto* first = w.mutable_data<float>();
  CHECK_THAT(sum(linear(ones({2}), w)), Near({10}));
  first[0] = 101;
  CHECK_THAT(sum(linear(ones({2}), w)), Near({110}));

  const Tensor batch = ones({2});
  auto* values = batch.mutable_data<float>();
  Tape tape;
  const Tensor y = sum(linear(batch, w));
  values[0] = 7;
  CHECK_THROWS_WITH(tape.backward(y), Says("linear", "changed since"));
}

TEST_CASE("write and the optimizers keep a weight's packed copy") {
  ParameterStore params;
  const nn::Linear layer(params.root(), 64, 64);
  const Tensor x = ones({1, 64});
  layer.weight.write<float>([](float* first) { std::fill_n(first, 64 * 64, 2); });
  CHECK_THAT(layer(x) - layer.bias, Near(full({1, 64}, 128)));
  {
    Tape tape;
    optim::Adam(params).step(tape.backward(sum(layer(x))));
  }
  layer(x);
  const Profiler profiler;
  layer(x);
  CHECK(profiler.rows().at(0).bytes == 64 * 4);  // the result alone
}

TEST_CASE_METHOD(Weight, "a gradient of which part is on an outer tape is refused") {
  Tape outer;
  const Tensor x = outer.watch(ones({}));
  const Tensor h = w * w * x;
  Tape inner;
  CHECK_THROWS_WITH(inner.grad(h + w, {w}), Says("'w'", "outer tape", "detach"));
  CHECK_THAT(inner.grad(detach(h) + w, {w})[0], Near({1}));
  CHECK_THROWS_WITH(outer.backward(h * 2), Says("inside this one"));
  const Gradients gradients = inner.backward(h + w + x);
  CHECK_THROWS_WITH(gradients[w], Says("'w'", "outer tape"));
  CHECK_THROWS_WITH(gradients[x], Says("outer tape"));
  CHECK_THROWS_WITH(optim::SGD(params, {.lr = 1}).step(gradients), Says("'w'", "outer tape"));
  CHECK_THAT(gradients[h], Near({1}));
  CHECK_THAT(inner.backward(inner.watch(h) + w)[w], Near({1}));
}

TEST_CASE_METHOD(Weight, "a gradient of which part was computed on another thread is refused") {
  const Weight teacher;
  const auto elsewhere = [](const std::function<Tensor()>& compute) {
    return std::async(std::launch::async, compute).get();
  };
  const Tensor rollout = elsewhere([&] { return w * w; });
  {
    Tape tape;
    const Tensor target = elsewhere([&] { return teacher.w * 2; });
    const Tensor meant = elsewhere([&] { return detach(w * w); });
    CHECK_THAT(tape.backward(w * (rollout + meant) + w * target)[w], Near({24}));
  }
  Tape tape;
  const Tensor h = 2 * w;
  CHECK_THROWS_WITH(w + elsewhere([&] { return h * h; }), Says("another thread", "detach"));
  CHECK_THROWS_WITH(tape.backward(elsewhere([&] { return w * w; }) + w)[w], Says("'w'", "another thread"));
}

TEST_CASE("a second derivative through values that a derivative took past the tape is an error") {
  const Tensor x = f64({2});
  CHECK_THROWS_WITH(hessian(looped_cube, x), Says("looped_cube", "first derivative only", "outside the ops"));
  CHECK_THROWS_WITH(hessian([](const Tensor& u) { return capturing_exp(u) + u * u; }, f64({0})),
                    Says("capturing_exp", "saving"));
  CHECK(gradcheck(looped_cube, x, {.order = 2}).mismatches.at(0).op == "looped_cube");
  CHECK(gradcheck(capturing_exp, x, {.order = 2}).mismatches.at(0).op == "capturing_exp");

  // These differentiate the derivative by its upstream gradient alone.
  CHECK_THAT(jvp(looped_cube, x, f64({1})).product, Near({12}));
  CHECK_THAT(jvp(capturing_exp, f64({0}), f64({1})).product, Near({1}));
}

TEST_CASE("a derivative may call a user's op whose forward pass is a loop") {
  const auto quartic = [](const Tensor& x) {
    return record("quartic", {x}, pow(detach(x), 4), saving(x), [](Backward& b, const Tensor& x) {
      const Tensor cube = tensor<double>({std::pow(x.item<double>(), 3)});
      const auto derivative = [](Backward& b, const Tensor& x) { b.add(0, b.grad() * 3 * x * x); };
      b.add(0, 4 * b.grad() * record("cube", {x}, cube, saving(x), derivative));
    });
  };
  CHECK_THAT(hessian(quartic, f64({2})), Near({48}));
}

TEST_CASE_METHOD(Weight, "a backward pass looks only at the records behind its output") {
  Tape tape;
  const Tensor early = w * 2;
  Tensor other = w;
  for (int i = 0; i < 1000; ++i) other = other + 1;
  const Tensor y = early * w;
  const detail::TapeState& state = *detail::TapeState::innermost;
  const size_t output = state.nodes.size() - 1;
  CHECK(state.records_behind({&output, 1}) == std::vector<size_t>{1001, 0});
  CHECK_THAT(tape.grad(y, {w})[0], Near({12}));
}

TEST_CASE("100000 parameters get their gradients when they are used in reverse") {
  constexpr int count = 100'000;  // at which a cost that is quadratic takes minutes
  ParameterStore params;
  std::vector<Tensor> weights(count);
  for (int i = 0; i < count; ++i) weights[i] = (params.root() / i).parameter("w", {}, init::constant(i));
  std::ranges::reverse(weights);
  Tape tape;
  Gradients gradients = tape.backward(sum(square(stack(weights))));
  Gradients total;
  total += gradients;
  CHECK_THAT(total[weights[0]], Near({2 * (count - 1)}));
  CHECK_THAT(total[weights[count - 2]], Near({2}));
}
