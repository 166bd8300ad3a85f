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
  const nn::GRU gru(params.root() / "gru", 2, 3, {.num_layers = 2, .bias = false, .bidirectional = true});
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
  const nn::RNNOptions options{.num_layers = 2, .bias = bias, .dropout = 0.3, .bidirectional = bidirectional};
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
  const nn::Attention attend(root, 3, 3, GENERATE(nn::Score::dot, nn::Score::general, nn::Score::concat));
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
    const nn::Attention attend(params.root(), 1, 1, score);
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
  const nn::Attention attention(params.root(), 1, 1, nn::Score::dot, 1);
  // At a query of 0, all scores are equal, and the position is half of the length: 2.5 and 1.
  const Tensor states = expand(f32({1, 2, 3, 4, 5}, {1, 5, 1}), {2, 5, 1});
  const auto [context, weights] = attention(zeros({2, 1}), attention.remember(states, i64({5, 2})));
  const double near = std::exp(-0.5) / 2, far = std::exp(-2) / 2;
  CHECK_THAT(weights, Near({0, 0, near, near, 0, far, 0.5, 0, 0, 0}));
  CHECK_THAT(context, Near({7 * near, far + 1}));
}
