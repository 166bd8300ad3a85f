#include "testing.h"

namespace {

Strings names(const ParameterStore& params) {
  Strings result;
  for (const Parameter& p : params.parameters()) result.push_back(fmt::format("{} {}", p.name, p.value.shape()));
  return result;
}

/// A store in f64, under a Training guard.
struct Checked {
  ParameterStore params{{.dtype = DType::f64}};
  Scope root = params.root();
  Generator generator;
  Training training{generator};
  Tensor lengths = i64({2, 4, 1});
  Tensor x = root.parameter("x", {3, 4, 3}, init::constant(0));  // so that the input's gradient is checked too
};

}  // namespace

TEST_CASE("layers have PyTorch's parameter names and shapes") {
  const ParameterStore params;
  const nn::Linear linear(params.root() / "linear", 2, 3);
  const nn::LayerNorm norm(params.root() / "norm", 2);
  const nn::LSTMCell cell(params.root() / "cell", 2, 3);
  const nn::GRU gru(params.root() / "gru", 2, 3, {.layers = 2, .bias = false, .bidirectional = true});
  CHECK(names(params) == Strings{"linear.weight [3, 2]", "linear.bias [3]", "norm.weight [2]", "norm.bias [2]",
                                 "cell.weight_ih [12, 2]", "cell.weight_hh [12, 3]", "cell.bias_ih [12]",
                                 "cell.bias_hh [12]", "gru.weight_ih_l0 [9, 2]", "gru.weight_hh_l0 [9, 3]",
                                 "gru.weight_ih_l0_reverse [9, 2]", "gru.weight_hh_l0_reverse [9, 3]",
                                 "gru.weight_ih_l1 [9, 6]", "gru.weight_hh_l1 [9, 3]",
                                 "gru.weight_ih_l1_reverse [9, 6]", "gru.weight_hh_l1_reverse [9, 3]"});
}

TEST_CASE("weights start within PyTorch's bounds") {
  const ParameterStore params;
  CHECK_THAT(max(abs(nn::Linear(params.root() / "a", 100, 200).weight)), Near({0.1}, 1e-4));
  CHECK_THAT(max(abs(nn::LSTM(params.root() / "b", 400, 25).weights[0].weight_ih)), Near({0.2}, 1e-4));
}

TEST_CASE_METHOD(Checked, "the feed-forward layers pass gradcheck with dropout") {
  const nn::Embedding embed(root / "embed", 5, 3);
  const nn::LayerNorm normalise(root / "norm", 3);
  const nn::Dropout drop(0.3);
  const nn::Linear mix(root / "mix", 3, 3), out(root / "out", 3, 5, {.bias = false, .tied_weight = embed.weight});
  CHECK_THAT(gradcheck([&] { return out(drop(normalise(mix(x + embed(i64({1, 4, 1, 0})))))); }, params), Passes());
}

TEST_CASE_METHOD(Checked, "the recurrent layers pass gradcheck with padding and dropout") {
  const bool bidirectional = GENERATE(false, true), bias = GENERATE(false, true);
  const nn::RNNOptions options{.layers = 2, .bias = bias, .dropout = 0.3, .bidirectional = bidirectional};
  const nn::LSTM lstm(root / "lstm", 3, 2, options);
  const nn::GRU gru(root / "gru", 3, 2, options);
  const auto all = [&] {
    const auto a = lstm(x, lengths);
    const auto b = gru(x, lengths);
    return cat({flatten(a.output + b.output), flatten(stack({a.state.h, a.state.c, b.state}))});
  };
  CHECK_THAT(gradcheck(all, params), Passes());
}

TEST_CASE_METHOD(Checked, "the cells pass gradcheck over several steps with dropout") {
  const nn::LSTMCell lstm(root / "lstm", 3, 2);
  const nn::GRUCell gru(root / "gru", 2, 2);
  const auto last = [&] {
    LSTMState state;
    Tensor h;
    for (const Tensor& step : unbind(x, 1)) {
      state = lstm(step, state);
      h = gru(dropout(state.h, 0.3), h);
    }
    return h;
  };
  CHECK_THAT(gradcheck(last, params), Passes());
}

TEST_CASE_METHOD(Checked, "attention passes gradcheck with each score and with padding and dropout") {
  const nn::Attention attend(root, 3, 3, {GENERATE(nn::Score::dot, nn::Score::general, nn::Score::concat)});
  const Tensor query = root.parameter("q", {3, 2, 3}, init::constant(0));
  const auto both = [&] {
    const auto [context, weights] = attend(query, attend.remember(dropout(x, 0.3), lengths));
    return cat({context, weights}, -1);
  };
  CHECK_THAT(gradcheck(both, params), Passes());
}

TEST_CASE("each attention score follows its formula") {
  // With all weights 1, h = 0.5 and s = 1, 2: dot and general score 0.5 and 1, concat tanh(2.5) and tanh(3.5).
  const auto first_weight = [](nn::Score score) {
    const ParameterStore params;
    const nn::Attention attend(params.root(), 1, 1, {score});
    for (const Parameter& p : params.parameters()) p.value.assign(ones({}));
    const auto [context, weights] = attend(f32({0.5}, {1, 1}), attend.remember(f32({1, 2, 9}, {1, 3, 1}), i64({2})));
    const double first = weights.to_vector<double>()[0];
    CHECK_THAT(weights, Near({first, 1 - first, 0}));
    CHECK_THAT(context, Near({2 - first}));
    return first;
  };
  CHECK(first_weight(nn::Score::dot) == Approx(1 / (1 + std::exp(0.5))));
  CHECK(first_weight(nn::Score::general) == Approx(1 / (1 + std::exp(0.5))));
  CHECK(first_weight(nn::Score::concat) == Approx(1 / (1 + std::exp(std::tanh(3.5) - std::tanh(2.5)))));
}

TEST_CASE("padding does not leak into either direction of an LSTM") {
  const ParameterStore params;
  const nn::LSTM lstm(params.root(), 1, 1, {.bidirectional = true});
  for (const Parameter& p : params.parameters()) p.value.assign(full({}, p.name.find("_ih") != std::string::npos));
  const auto [output, state] = lstm(f32({1, not_a_number}, {1, 2, 1}), i64({1}));
  CHECK_THAT(output, Near({0.608283, 0.608283, 0, 0}));
  CHECK_THAT(state.h, Near({0.608283, 0.608283}));
  CHECK_THROWS_WITH(lstm(zeros({1, 2, 1}), i64({3})), Says("length 3"));
  CHECK_THROWS_WITH(lstm(zeros({1, 2, 5})), Says("[1, 2, 5]"));
}

TEST_CASE("local attention is a softmax within its window times a Gaussian around the predicted position") {
  const ParameterStore params;
  const nn::Attention attention(params.root(), 1, 1, {nn::Score::dot, 1});
  // At a query of 0, all scores are equal, and the position is half of the length: 2.5 and 1.
  const Tensor states = expand(f32({1, 2, 3, 4, 5}, {1, 5, 1}), {2, 5, 1});
  const auto [context, weights] = attention(zeros({2, 1}), attention.remember(states, i64({5, 2})));
  const double near = std::exp(-0.5) / 2, far = std::exp(-2) / 2;
  CHECK_THAT(weights, Near({0, 0, near, near, 0, far, 0.5, 0, 0, 0}));
  CHECK_THAT(context, Near({7 * near, far + 1}));
}

TEST_CASE("BatchNorm keeps running moments in training alone and they are saved with the weights") {
  ParameterStore params;
  const nn::BatchNorm norm(params.root() / "norm", 1, {.eps = 0, .momentum = 0.5});
  const Tensor x = f32({1, 5}, {2, 1});
  CHECK_THAT(norm(x), Near({1, 5}));
  Generator generator;
  {
    const Training training(generator);
    CHECK_THAT(norm(x), Near({-1, 1}));
    CHECK_THROWS_WITH(norm(f32({1}, {1, 1})), Says("one value"));
  }
  CHECK(params.parameters().size() == 2);
  const Scratch scratch;
  save(params, scratch / "weights");
  ParameterStore other({.dtype = DType::f64});
  const nn::BatchNorm loaded(other.root() / "norm", 1, {.eps = 0});
  load(other, scratch / "weights");
  CHECK_THAT(loaded.num_batches_tracked, Near({1}));
  CHECK_THAT(loaded(f64({1.5, 6}, {2, 1})), Near({0, std::sqrt(4.5)}));  // a mean of 1.5, a variance of (1 + 8) / 2
}

TEST_CASE("a sequence of convolutions and norms passes gradcheck and keeps its buffers") {
  ParameterStore params({.dtype = DType::f64});
  const Scope scope = params.root();
  const nn::Sequential net{nn::Conv2d(scope / 0, 2, 4, 3, {.padding = 1, .groups = 2}),
                           nn::BatchNorm(scope / 1, 4),
                           relu,
                           [](const Tensor& x) { return max_pool2d(x, 2); },
                           nn::ConvTranspose2d(scope / 4, 4, 2, {2, 1}, {.stride = 2}),
                           nn::GroupNorm(scope / 5, 1, 2),
                           tanh,
                           [](const Tensor& x) { return flatten(x, 2); },
                           nn::Conv1d(scope / 8, 2, 2, 3),
                           nn::ConvTranspose1d(scope / 9, 2, 1, 2),
                           nn::RMSNorm(scope / 10, 11)};
  const Tensor x = noise({2, 2, 4, 4});
  Generator generator;
  const Training training(generator);
  CHECK_THAT(gradcheck([&] { return net(x); }, params, {.order = 2}), Passes());
  CHECK_THAT(params["1.running_mean"], Near(zeros({4}), 0));
}

TEST_CASE("a store prints as a summary") {
  ParameterStore params;
  const nn::Embedding table(params.root() / "table", 1000, 512);
  const nn::Linear out(params.root() / "out", 512, 1000, {.tied_weight = table.weight});
  const nn::BatchNorm norm(params.root() / "norm", 4);
  params.freeze("norm.bias");
  CHECK_THAT(fmt::format("{}", params), Says("[1000, 512]", "512000  also out.weight", "4  frozen", "4  buffer",
                                             "513004 weights to train and 4 frozen; 1.96 MiB"));
}

TEST_CASE("the initializers have their papers' spread") {
  Generator generator(3);
  const auto drawn = [&](const Initializer& initializer, const Shape& shape = {300, 25, 2, 2}) {
    Tensor x = empty(shape, DType::f64);
    initializer(x, generator);
    return x;
  };
  const auto deviation = [&](const Initializer& initializer) { return stddev(drawn(initializer)).item<double>(); };
  CHECK(deviation(init::xavier_normal(2)) == Approx(2 * std::sqrt(2.0 / (100 + 1200))).epsilon(0.02));
  CHECK(deviation(init::kaiming_normal()) == Approx(std::sqrt(2.0 / 100)).epsilon(0.02));
  CHECK(max(drawn(init::xavier_uniform())).item<double>() == Approx(std::sqrt(6.0 / 1300)).epsilon(0.001));
  CHECK(max(drawn(init::kaiming_uniform())).item<double>() == Approx(std::sqrt(6.0 / 100)).epsilon(0.001));
  CHECK(deviation(init::trunc_normal()) == Approx(0.8796).epsilon(0.02));
  CHECK(max(abs(drawn(init::trunc_normal()))).item<double>() <= 2);
  const Tensor wide = flatten(drawn(init::orthogonal(2), {5, 4, 2}), 1), tall = drawn(init::orthogonal(), {40, 30});
  CHECK_THAT(matmul(wide, transpose(wide, 0, 1)), Near(4 * eye(5), 1e-13));
  CHECK_THAT(matmul(transpose(tall, 0, 1), tall), Near(eye(30), 1e-13));
  CHECK_THROWS_WITH(drawn(init::kaiming_normal(), {5}), Says("kaiming_normal", "[5]"));
  CHECK_THROWS_WITH(init::trunc_normal(0, 1, 5, 6), Says("1%"));
  ParameterStore params;
  CHECK_THAT(nn::Linear(params.root(), 1, 2, {.init = init::constant(7)}).weight, Near({7, 7}));
}
