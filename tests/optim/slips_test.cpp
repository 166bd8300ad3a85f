// Slips that would have a model learn nothing in silence, and the correct programs that look like them.
#include "testing.h"

namespace {

struct Learner {
  ParameterStore params{{.seed = 1}};
  Scope scope = params.root();
  Generator generator;
  Tensor x = randn({16, 4}, generator);
  nn::Linear head{scope / "head", 4, 1};

  /// `before` runs above the Tape line, and `loss` gets its result.
  void train(const std::function<Tensor()>& before, const Function& loss, int steps = 30) const {
    optim::Adam adam(params);
    for (int step = 0; step < steps; ++step) {
      const Tensor features = before();
      Tape tape;
      adam.step(tape.backward(mean(square(loss(features)))));
    }
  }

  void train(const Function& model) const {
    train([&] { return x; }, model);
  }
};

Tensor drop_path(const Tensor& x) { return training_generator() ? x * rand({}, *training_generator()) : x; }

}  // namespace

TEST_CASE_METHOD(Learner, "a step on gradients that passed a layer with modes needs a guard") {
  const nn::BatchNorm norm(scope / "norm", 4);
  const nn::Linear layer(scope / "layer", 4, 4);
  const nn::MultiheadAttention attention(scope / "attention", 4, 1, {.dropout = 0.1});
  const nn::GRU gru(scope / "gru", 4, 4, {.layers = 2, .dropout = 0.1});
  const std::vector<std::pair<std::string, Function>> models{
      {"batch_norm", [&](const Tensor& u) { return head(norm(u)); }},
      {"dropout", [&](const Tensor& u) { return head(dropout(layer(u))); }},
      {"dropout", [&](const Tensor& u) { return head(2 * dropout(u)); }},
      {"attention's dropout", [&](const Tensor& u) { return head(attention(unsqueeze(u, 0))); }},
      {"dropout", [&](const Tensor& u) { return head(gru(unsqueeze(u, 0)).output); }},
      {"training_generator", [&](const Tensor& u) { return head(drop_path(layer(u))); }},
      {"dropout",
       [&](const Tensor& u) { return head(checkpoint([&](const Tensor& h) { return tanh(dropout(layer(h))); }, u)); }}};
  for (const auto& [name, model] : models) {
    CHECK_THROWS_WITH(train(model), Says(name, "Training training(generator);", "Evaluation evaluation;"));
    {
      const Evaluation evaluation;
      CHECK_NOTHROW(train(model));
    }
    const Training training(generator);
    CHECK_NOTHROW(train(model));
  }
  CHECK_NOTHROW(train([&](const Tensor& u) { return head(dropout(layer(u), 0)); }));
}

TEST_CASE_METHOD(Learner, "a teacher and frozen features and saliency maps need no guard") {
  ParameterStore others;
  const nn::Sequential teacher{nn::Dropout(), nn::Linear(others.root() / 0, 4, 4), nn::BatchNorm(others.root() / 1, 4),
                               nn::Dropout(), drop_path};
  CHECK_NOTHROW(train([&](const Tensor& u) { return head(u) - teacher(u); }));
  CHECK_NOTHROW(train([&](const Tensor& u) { return head(detach(teacher(u))); }));
  CHECK_NOTHROW(train([&] { return teacher(x); }, head));
  others.freeze("");
  CHECK_NOTHROW(train([&](const Tensor& u) {
    const Tensor student = head(u);
    return student - teacher(u);
  }));
  CHECK_NOTHROW(train([&](const Tensor& u) { return head(teacher(u)); }));

  Tape tape;
  const Tensor input = tape.watch(x);
  CHECK(tape.backward(sum(head(teacher(input)))).contains(input));
}

TEST_CASE_METHOD(Learner, "a parameter that is used only outside the tape is named") {
  const Tensor a_log = scope.parameter("A_log", {4}, init::constant(0));
  const Tensor a = -exp(a_log);
  CHECK_THROWS_WITH(train([&](const Tensor& u) { return head(tanh(a * u)); }),
                    Says("'A_log'", "params.freeze(\"A_log\");"));

  const nn::Linear encoder(scope / "encoder", 4, 4);
  CHECK_THROWS_WITH(train([&] { return relu(encoder(x)); }, head), Says("'encoder.weight'", "above the Tape line"));
  CHECK_NOTHROW(train([&] { return detach(encoder(x)); }, head));
  const auto without_gradients = [&] {
    const NoGrad no_grad;
    return encoder(x);
  };
  CHECK_NOTHROW(train(without_gradients, head));
  params.freeze("encoder");
  CHECK_NOTHROW(train([&] { return encoder(x); }, head));
}

TEST_CASE_METHOD(Learner, "rollouts outside a tape and experts that go unused are no slips") {
  CHECK_NOTHROW(train([&] { return head(x); }, [&](const Tensor& old) { return exp(head(x) - old); }));

  const nn::Linear usual(scope / "usual", 4, 4), rare(scope / "rare", 4, 4);
  const nn::Linear last(scope / "last", 4, 1);
  last(rare(x));  // as in a validation before the run
  CHECK_NOTHROW(train([&] { return last(usual(x)); }, [&](const Tensor& old) { return exp(last(usual(x)) - old); }));

  int step = 0;
  const auto validate = [&] { return head(usual(x) + rare(x)).defined() ? x : Tensor(); };
  CHECK_NOTHROW(train(
      validate, [&](const Tensor& u) { return head(++step < 90 ? usual(u) : rare(u)); }, 100));
}

TEST_CASE_METHOD(Learner, "a weight that `=` has replaced stops a step and a save and a load") {
  const Scratch scratch;
  nn::Embedding embed(scope / "embed", 3, 4);
  nn::BatchNorm norm(scope / "norm", 4);
  const optim::MovingAverage average(params);
  save(params, scratch / "before");
  embed.weight = ones({3, 4});
  CHECK_THROWS_WITH(train([&](const Tensor&) { return head(embed(arange(3))); }), Says("'embed.weight'", "assign"));
  const auto with_penalty = [&](const Tensor&) { return head(embed(arange(3))) + sum(square(params["embed.weight"])); };
  CHECK_THROWS_WITH(train(with_penalty), Says("'embed.weight'", "assign"));
  CHECK_THROWS_WITH(save(params, scratch / "after"), Says("'embed.weight'", "assign"));
  CHECK_THROWS_WITH(load(params, scratch / "before"), Says("'embed.weight'", "assign"));
  embed.weight = params["embed.weight"];
  CHECK_NOTHROW(save(params, scratch / "after"));
  norm.running_mean = ones({4});
  CHECK_THROWS_WITH(save(params, scratch / "after"), Says("'norm.running_mean'", "assign"));
}

TEST_CASE_METHOD(Learner, "fast weights on a copy and other uses of `=` replace nothing") {
  const Scratch scratch;
  nn::Linear fast = head;
  fast.weight = detach(head.weight) * 2;
  Tensor fetched = params["head.bias"];
  fetched = fetched + 1;
  nn::Linear top(scope / "top", 4, 4), tied(scope / "tied", 4, 4);
  top = nn::Linear(scope / "new_top", 4, 4);
  tied.weight = top.weight;
  CHECK_NOTHROW(train([&](const Tensor& u) {
    nn::Linear adapted = head;
    adapted.weight = head.weight - 0.1;
    tied.bias = 2 * params["tied.bias"];
    return adapted(tied(u));
  }));
  CHECK_NOTHROW(save(params, scratch / "weights"));
}

TEST_CASE_METHOD(Learner, "too many steps that are not finite are an error") {
  const auto spoiling = [&](const std::function<bool(int)>& is_spoilt, int steps) {
    int step = 0;
    train([&] { return is_spoilt(step++) ? x * not_a_number : x; }, head, steps);
  };
  CHECK_NOTHROW(spoiling([](int step) { return step < 19; }, 50));
  CHECK_THROWS_WITH(spoiling([](int) { return true; }, 20),
                    Says("20 steps in a row", "'head.weight'", "DetectAnomaly"));
  CHECK_NOTHROW(spoiling([](int step) { return step % 20 == 19; }, 200));
  CHECK_THROWS_WITH(spoiling([](int step) { return step % 10 == 0; }, 100), Says("10 of 100 steps"));
}

TEST_CASE("an optimizer's state holds the steps that it has skipped in a row") {
  ParameterStore params;
  const Tensor w = params.root().parameter("w", {}, init::constant(0));
  const auto skip = [&](optim::SGD& sgd) {
    Tape tape;
    sgd.step(tape.backward(w * not_a_number));
  };
  optim::SGD first(params, {.lr = 1}), resumed(params, {.lr = 1});
  for (int step = 0; step < 19; ++step) skip(first);
  resumed.load_state(first.state());
  CHECK_THROWS_WITH(skip(resumed), Says("20 steps in a row"));
}

TEST_CASE_METHOD(Learner, "a skipped step leaves every buffer as it was before its batches") {
  const nn::BatchNorm early(scope / "early", 4), late(scope / "late", 4);
  optim::Adam adam(params);
  const Training training(generator);
  const auto gradients = [&](double poison) {
    Tape tape;
    return tape.backward(mean(head(late(early(x) + poison))));
  };
  adam.step(gradients(0));
  NamedTensors before;
  for (const Parameter& p : params.state()) before[p.name] = clone(detach(p.value));
  Gradients both = gradients(0);
  both += gradients(not_a_number);
  CHECK(all(isfinite(late.running_var)).item<bool>());  // for a loop that sees the NaN and takes no step
  CHECK(adam.step(both).skipped);
  for (const Parameter& p : params.state()) CHECK_THAT(p.value, Near(before.at(p.name), 0));
}

TEST_CASE("what load passes over gets its initializer in a store that does not initialize") {
  const Scratch scratch;
  const auto make = [](ParameterStore& params) {
    params.root().parameter("base", {64}, init::constant(1));
    params.root().parameter("lora_A", {64}, init::normal(0, 1));
    params.root().parameter("lora_B", {64}, init::constant(0));
    slice(params.root().parameter("lora_gates", {64}, init::constant(0)), 0, 0, 4).assign(ones({}));
  };
  ParameterStore usual, quick({.initialize = false});
  make(usual);
  full({64}, 7);  // which leaves its values in the allocator's cache
  make(quick);
  CHECK_THROWS_WITH(save(quick, scratch / "unset"), Says("'base'", "load"));
  load(quick, NamedTensors{{"base", full({64}, 2)}}, {.allow_missing = {"lora_A", "lora_B", "lora_gates"}});
  CHECK_THAT(quick["base"], Near(full({64}, 2), 0));
  CHECK_THAT(quick["lora_A"], Near(usual["lora_A"], 0));
  CHECK_THAT(quick["lora_gates"], Near(usual["lora_gates"], 0));
  CHECK_THAT(quick["lora_B"], Near(zeros({64}), 0));
}
