// gradcheck on models as users have them: wide, in f32, with ops of their own.
#include "testing.h"

namespace {

/// The identity, with its gradient times `factor`.
Tensor slipped(const Tensor& x, double factor) {
  return record("slipped", {x}, clone(detach(x)), saving(), [factor](Backward& b) { b.add(0, factor * b.grad()); });
}

/// x^2, by a loop over floats.
Tensor float_square(const Tensor& x) {
  const Tensor in = contiguous(x);
  const Tensor y = empty(x.shape(), x.type());
  std::transform(in.data<float>(), in.data<float>() + x.numel(), y.mutable_data<float>(),
                 [](float v) { return v * v; });
  return record("float_square", {x}, y, saving(x), [](Backward& b, const Tensor& x) { b.add(0, 2 * x * b.grad()); });
}

struct TwoLayers {
  ParameterStore params;
  nn::Linear first{params.root() / "first", 8, 16}, second{params.root() / "second", 16, 8};
  Tensor x = cast(noise({4, 8}), DType::f32);

  GradcheckReport check(const Function& between) {
    return gradcheck([&] { return mean(square(second(between(first(x))))); }, params);
  }
};

}  // namespace

TEST_CASE("gradcheck finds a wrong sign that saturation would hide") {
  const double input = GENERATE(3, 300);
  ParameterStore params;
  const nn::Linear layer(params.root(), 784, 1);
  const auto loss = [&](double factor) {
    return [&, factor] {
      return sum(tanh(slipped(layer(full({1, 784}, input)), factor))) + sum(square(layer.weight)) + sum(layer.bias);
    };
  };
  CHECK(gradcheck(loss(-1), params).mismatches.at(0).op == "slipped");
  CHECK_THAT(gradcheck(loss(1), params), Passes());
}

TEST_CASE("gradcheck finds a fault however small the function is") {
  for (const double scale : {1e-3, 1e-7, 1e-12}) {
    const auto scaled = [&](const Function& f) {
      return gradcheck([&](const Tensor& x) { return scale * sin(f(x)); }, noise({5}));
    };
    CHECK(scaled([](const Tensor& x) { return slipped(x, 1.05); }).mismatches.at(0).op == "slipped");
    CHECK(scaled(detach).mismatches.at(0).op == "sin");
    CHECK_THAT(scaled(clone), Passes());
  }
}

TEST_CASE("gradcheck finds detached queries in wide attention") {
  ParameterStore params;
  const nn::Linear query(params.root() / "query", 512, 512), key(params.root() / "key", 512, 512);
  const Tensor x = cast(noise({3, 512}), DType::f32);
  const auto loss = [&] {
    return mean(square(scaled_dot_product_attention(detach(query(x)), key(x), x, {.scale = 1})));
  };
  const GradcheckReport report = gradcheck(loss, params);
  CHECK(report.was_fast);
  CHECK(report.mismatches.at(0).op == "scaled_dot_product_attention");
  CHECK(report.mismatches.at(0).is_cut);
}

TEST_CASE("gradcheck passes long recurrences") {
  ParameterStore params;
  const nn::LSTM lstm(params.root() / "lstm", 8, 128);
  const nn::GRU gru(params.root() / "gru", 8, 128);
  const Tensor x = cast(noise({1, 100, 8}), DType::f32);
  CHECK_THAT(gradcheck([&] { return sum(lstm(x).output) + sum(gru(slice(x, 1, 0, 60)).output); }, params), Passes());
}

TEST_CASE("gradcheck's step follows each element's scale") {
  for (const bool fast : {false, true}) {
    CHECK_THAT(gradcheck(log, f64({1e-4}), {.fast = fast}), Passes());
    CHECK_THAT(gradcheck(log, f64({1e-12, 1, 1e9}), {.fast = fast}), Passes());
    CHECK_THAT(gradcheck(sin, f64({1e7}), {.fast = fast}), Passes());
    CHECK_THAT(gradcheck(square, f64({1e-20, 1e12}), {.fast = fast}), Passes());
    for (const double at : {1e-20, 1e-4, 1e7}) {
      CHECK(gradcheck([](const Tensor& x) { return sin(slipped(x, 1.05)); }, f64({at}), {.fast = fast})
                .mismatches.at(0)
                .op == "slipped");
      CHECK_FALSE(gradcheck([](const Tensor& x) { return 1 + detach(x); }, f64({at}), {.fast = fast}).ok());
    }
  }
}

TEST_CASE("gradcheck lists what the loss never reaches and what has a gradient of zero") {
  ParameterStore params;
  const nn::Linear layer(params.root() / "layer", 4, 3), unused(params.root() / "unused", 2, 2, {.bias = false});
  const nn::BatchNorm norm(params.root() / "norm", 3);
  const Tensor x = cast(noise({5, 4}), DType::f32);
  Generator generator;
  const Training training(generator);
  const GradcheckReport report = gradcheck([&] { return sum(sin(norm(layer(x)))); }, params);
  CHECK_THAT(report, Passes());
  CHECK(report.unreached == Strings{"unused.weight"});
  CHECK(report.zero == Strings{"layer.bias"});
  CHECK_THAT(to_string(report), Says("passed", "unused.weight", "layer.bias"));
}

TEST_CASE("gradcheck judges a gradient that vanishes with depth at larger weights") {
  ParameterStore params;
  nn::Sequential model;
  for (int i = 0; i < 20; ++i)
    model.layers.insert(model.layers.end(), {nn::Linear(params.root() / i, 32, 32), sigmoid});
  const Tensor x = cast(noise({2, 32}), DType::f32);
  const GradcheckReport report = gradcheck([&] { return sum(model(x)); }, params, {.fast = true});
  CHECK_THAT(report, Passes());
  CHECK(report.zero.empty());
}

TEST_CASE("gradcheck passes attention at its first weights where the keys' bias is 0 and has no effect") {
  ParameterStore params;
  const nn::TransformerEncoder encoder(params.root(), 32, 4, 2);
  const Tensor x = cast(noise({2, 10, 32}), DType::f32);
  CHECK_THAT(gradcheck([&] { return sum(sin(encoder(x))); }, params, {.weight_std = 0, .fast = true}), Passes());
}

TEST_CASE("gradcheck falls back on a model's own weights where others leave its domain") {
  ParameterStore params;
  const Tensor deviations = params.root().parameter("deviations", {20}, init::constant(2));
  CHECK_THAT(gradcheck([&] { return sum(log(deviations)); }, params), Passes());
}

TEST_CASE_METHOD(TwoLayers, "gradcheck leaves an f32 model as it was, even to a tape that has saved its weights") {
  const Tensor before = clone(detach(first.weight));
  const Tensor output = first(x);
  Tensor table;  // made at the first call
  Tape tape;
  const Tensor y = sum(second(first(x)));
  const GradcheckReport report = check([&](const Tensor& h) {
    if (!table.defined()) table = linspace(0, 1, 16, h.type());
    return tanh(h + table + zeros({16}) + tensor<float>({1}));
  });
  CHECK_THAT(report, Passes());
  CHECK(report.precisions == Strings{"f32"});
  CHECK(first.weight.dtype() == DType::f32);
  CHECK(table.dtype() == DType::f32);
  CHECK_THAT(first.weight, Near(before, 0));
  CHECK_THAT(first(x), Near(output, 0));
  CHECK(tape.backward(y).contains(first.weight));
  CHECK_THROWS_WITH(x + noise({4, 8}), Says("f32", "f64"));
}

TEST_CASE_METHOD(TwoLayers, "gradcheck names an op that runs only in f32 as unchecked and still judges the others") {
  const GradcheckReport report = check(float_square);
  CHECK(report.unchecked == Strings{"float_square"});
  CHECK(report.mismatches.empty());
  CHECK_FALSE(report.ok());
  CHECK_THAT(to_string(report), Says("unchecked", "f32", "float_square"));
  CHECK(check([](const Tensor& h) { return float_square(slipped(h, 1.05)); }).mismatches.at(0).op == "slipped");

  const auto strict = [](const Tensor& h) {
    if (h.dtype() != DType::f32) throw std::invalid_argument("floats only");
    return record("strict", {h}, clone(detach(h)), saving(), [](Backward& b) { b.add(0, b.grad()); });
  };
  CHECK(check(strict).unchecked == Strings{"strict"});

  const auto logging = [](const Tensor& h) { return h.to_vector<float>().empty() ? h : tanh(h); };
  CHECK_THAT(check(logging), Passes());
}

TEST_CASE_METHOD(TwoLayers, "gradcheck names the op at which f32 or bf16 parts from f64") {
  const auto backward_in_f32 = [](const Tensor& h) { return slipped(h, h.dtype() == DType::f32 ? 1.05 : 1); };
  const GradcheckReport report = check(backward_in_f32);
  CHECK(report.mismatches.at(0).op == "slipped");
  CHECK_THAT(to_string(report), Says("right in f64", "f32 parts from it at slipped"));

  const auto forward_in_f32 = [](const Tensor& h) {
    const Tensor y = detach(h) * (h.dtype() == DType::f32 ? 1.05 : 1);
    return record("early", {h}, y, saving(), [](Backward& b) { b.add(0, b.grad()); });
  };
  CHECK(check(forward_in_f32).mismatches.at(0).op == "early");

  const PrecisionGuard guard(Precision::bf16);
  CHECK(check(relu).precisions == Strings{"f32", "bf16"});
  CHECK_THAT(check(relu), Passes());
  const auto in_bf16 = [](const Tensor& h) {
    return slipped(h, h.dtype() == DType::f32 && precision() == Precision::bf16 ? 2 : 1);
  };
  CHECK(check(in_bf16).mismatches.at(0).precision == "bf16");
}
