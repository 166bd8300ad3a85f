// Ties, zeros, infinities, rounding and bad arguments.
#include "testing.h"

TEST_CASE("gradients accumulate over repeated indices and broadcasts") {
  CHECK_THAT(gradient(OF_X(index_select(x, 0, i64({2, 0, 2})) * f32({1, 2, 4})), f32({10, 20, 30})), Near({2, 0, 5}));
  const Tensor column = f32({1, 2}, {2, 1}), row = f32({10, 20, 30});
  CHECK_THAT(gradient(OF_X(x * row), column), Near(f32({60, 60}, {2, 1})));
  CHECK_THAT(gradient(OF_X(column * x), row), Near({3, 3, 3}));
}

TEST_CASE("layer_norm and a transposed product give their worked values") {
  CHECK_THAT(gradient(OF_X(select(layer_norm(x), 0, 0)), f32({1, 2, 3})), Near({0.204132, -0.408245, 0.204113}));
  CHECK_THAT(matmul(transpose(f32({1, 2, 3, 4, 5, 6}, {2, 3}), 0, 1), f32({1, 0, 1, 1}, {2, 2})),
             Near(f32({5, 4, 7, 5, 9, 6}, {3, 2})));
}

TEST_CASE("ties and zeros follow PyTorch's conventions") {
  CHECK_THAT(gradient(OF_X(amax(x)), f32({5, 2, 5})), Near({0.5, 0, 0.5}));
  CHECK_THAT(gradient(OF_X(maximum(x, 2)), f32({1, 2, 3})), Near({0, 0.5, 1}));
  CHECK_THAT(gradient(OF_X(pow(x, f32({2, 2}))), f32({0, 2})), Near({0, 4}));
  CHECK_THAT(gradient(OF_X(pow(f32({0, 2}), x)), f32({2, 2})), Near({0, 2.772589}));
  CHECK_THAT(gradient(OF_X(norm(x)), f32({0, 0})), Near({0, 0}));
  CHECK_THAT(gradient(OF_X(abs(x) + relu(x)), f32({0})), Near({0}));
  CHECK_THAT(gradient(OF_X(clamp(x, 0, 1)), f32({-1, 0, 1, 2})), Near({0, 1, 1, 0}));
  CHECK_THAT(topk(f32({1, 3, not_a_number, 3}), 3).indices, Near({2, 1, 3}));
}

TEST_CASE("special values come out right on each instruction set") {
  const double nan = not_a_number;
  on_each_instruction_set([&] {
    for (auto* make : {f32, f64}) {
      const Tensor x = make({nan, inf, -inf, 0, 1e4, -1e4}, {-1});
      CHECK_THAT(exp(x), Near({nan, inf, 0, 1, inf, 0}));
      CHECK_THAT(log(x), Near({nan, inf, nan, -inf, 9.210340, nan}));
      CHECK_THAT(tanh(x), Near({nan, 1, -1, 0, 1, -1}));
      CHECK_THAT(sigmoid(x), Near({nan, 1, 0, 0.5, 1, 0}));
      CHECK_THAT(relu(x), Near({nan, inf, 0, 0, 1e4, 0}));
      CHECK_THAT(maximum(1, x), Near({nan, inf, 1, 1, 1e4, 1}));
      CHECK_THAT(minimum(x, 1), Near({nan, 1, -inf, 0, 1, -1e4}));
      CHECK_THAT(stack({max(x), min(x), sum(x)}), Near({nan, nan, nan}));
      CHECK_THAT(softmax(make({0, nan, 1}, {-1}), 0), Near({nan, nan, nan}));
      CHECK_THAT(cross_entropy(make({0, nan}, {-1}), i64({0}, {})), Near({nan}));
      CHECK_THAT(gradient(OF_X(sigmoid(x) + tanh(x)), make({200, -200}, {-1})), Near({0, 0}));
    }
  });
}

TEST_CASE("exp and log and the activations keep their relative accuracy over the whole range") {
  on_each_instruction_set([] {
    const auto check = [](Tensor (*op)(const Tensor&), double (*exact)(double), const Tensor& x) {
      std::vector<double> expected = x.to_vector<double>();
      for (double& value : expected) value = exact(value);
      CHECK_THAT(cast(op(x), DType::f64) / tensor(expected), Near(ones_like(x), 3e-7));
    };
    const Tensor sweep = (arange(-8000, 8000) + 0.5) / 100, magnitudes = pow(10, sweep * 0.45);
    check(exp, std::exp, sweep);
    check(log, std::log, magnitudes);
    check(tanh, std::tanh, cat({sweep, sweep / 50, magnitudes}));
    check(
        sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, sweep);
  });
}

TEST_CASE("a row that is all masked or all -inf gives zeros and a zero gradient") {
  const Tensor weights = f32({1, 2}), none = f32({0, 0}) != 0, impossible = f32({-inf, -inf});
  CHECK_THAT(softmax(weights, 0, none), Near({0, 0}));
  CHECK_THAT(softmax(impossible, 0), Near({0, 0}));
  CHECK_THAT(log_softmax(impossible, 0), Near({-inf, -inf}));
  CHECK_THAT(gradient(OF_X(softmax(x, 0, none) * weights), weights), Near({0, 0}));
  CHECK_THAT(gradient(OF_X(softmax(x, 0) * weights), impossible), Near({0, 0}));
  CHECK_THAT(gradient(OF_X(log_softmax(x, 0)), impossible), Near({0, 0}));
}

TEST_CASE("cross_entropy is finite wherever its true value is") {
  const Tensor logits = f32({0, -inf, 0}), first = i64({0}, {}), ignored = i64({-100}, {});
  CHECK_THAT(cross_entropy(logits, first), Near({0.693147}));
  CHECK_THAT(gradient(OF_X(cross_entropy(x, first)), logits), Near({-0.5, 0, 0.5}));
  CHECK_THAT(cross_entropy(logits, ignored), Near({0}));
  CHECK_THAT(gradient(OF_X(cross_entropy(x, ignored)), logits), Near({0, 0, 0}));
  CHECK_THAT(cross_entropy(f32({1e30, 1e30}), first), Near({0.693147}));
  CHECK_THAT(norm(f32({3e20, 4e20})), Near({5e20}));
}

TEST_CASE("long sums stay accurate along every axis") {
  const Tensor tenths = full({2'000'000, 2}, 0.1);
  CHECK_THAT(sum(tenths, 0), Near({2e5, 2e5}, 1e-7));
  CHECK_THAT(sum(transpose(tenths, 0, 1), 1), Near({2e5, 2e5}, 1e-7));
  CHECK_THAT(mean(tenths), Near({0.1}, 1e-7));
  CHECK_THAT(layer_norm(f32({10001, 10002, 10003})), Near({-1.224736, 0, 1.224736}));
}

TEST_CASE("an index out of range is an error that names it") {
  const Tensor table = zeros({1000, 2});
  CHECK_THROWS_WITH(embedding(i64({3, 1000}), table), Says("embedding", "id 1000"));
  CHECK_THROWS_WITH(embedding(i64({-1}), table), Says("id -1"));
  CHECK_THROWS_WITH(gather(table, 1, i64({2}, {1, 1})), Says("gather", "index 2"));
  CHECK_THROWS_WITH(cross_entropy(zeros({1, 4}), i64({4})), Says("class 4"));
  CHECK_THROWS_WITH(select(table, 1, 2), Says("index 2", "[1000, 2]"));
}

TEST_CASE("a bad call is an error that gives the op and the shapes") {
  CHECK_THROWS_WITH(matmul(zeros({32, 128}), zeros({256, 64})),
                    Says("matmul: inner sizes differ: [32, 128] x [256, 64]"));
  CHECK_THROWS_WITH(zeros({2, 3}) + zeros({4}), Says("add", "[2, 3]", "[4]"));
  CHECK_THROWS_WITH(reshape(zeros({2, 3}), {4, -1}), Says("reshape", "[2, 3]"));
  CHECK_THROWS_WITH(cat({zeros({2, 3}), zeros({2, 4})}), Says("cat", "[2, 3]", "[2, 4]"));
  CHECK_THROWS_WITH(sum(zeros({2}), 1), Says("sum", "dimension 1"));
  CHECK_THROWS_WITH(max(zeros({0})), Says("no element"));
  CHECK_THROWS_WITH(tanh(i64({1})), Says("tanh", "i64"));
  CHECK_THROWS_WITH(tanh(Tensor()), Says("undefined"));
  CHECK_THROWS_WITH(dropout(zeros({2}), 1.5), Says("dropout", "1.5"));
}

TEST_CASE("numbers and integers take on the dtype beside them") {
  CHECK((f32({1}) * 0.1).dtype() == DType::f32);
  CHECK((f64({1}) * 0.1).item<double>() == 0.1);
  CHECK((i64({1}) + (int64_t{1} << 60)).item<int64_t>() == (int64_t{1} << 60) + 1);
  CHECK_THAT(i64({1, 3}) / 2, Near({0.5, 1.5}));
  CHECK_THAT(gradient(OF_X(cast(x, DType::f32) * 3), f64({1})), Near({3}));
}

TEST_CASE("dropout acts only in training and its masks do not depend on the threads", "[threads]") {
  const Tensor x = ones({200'000});
  CHECK_THAT(dropout(x, 0.5), Near(x, 0));
  const auto dropped = [&](double p, int count) {
    const Threads threads(count);
    Generator generator(3);
    const Training training(generator);
    return dropout(x, p);
  };
  CHECK_THAT(dropped(0.3, 3), Near(dropped(0.3, 1), 0));
  CHECK(mean(cast(dropped(0.3, 1) == 0, DType::f64)).item<double>() == Approx(0.3).margin(0.004));  // four deviations
  CHECK_THAT(dropped(1, 1), Near(zeros_like(x), 0));

  Generator generator;
  const Training training(generator);
  CHECK(sum(dropout(x) != dropout(x)).item<double>() == Approx(100'000).margin(900));
  const Evaluation evaluation;
  CHECK_THAT(dropout(x, 0.5), Near(x, 0));
}

TEST_CASE("activations and their gradients are finite at the ends of f32") {
  const Tensor x = f32({-3e38, -1e20, -200, 200, 1e20, 3e38});
  for (const Function& f :
       {Function(gelu), Function(gelu_tanh), Function(silu), Function(mish), Function(softplus), Function(hardswish)}) {
    CHECK_THAT(f(x), Near(relu(x)));
    CHECK_THAT(gradient(f, x), Near({0, 0, 0, 1, 1, 1}));
  }
  CHECK_THAT(gradient([](const Tensor& x) { return elu(x); }, x), Near({0, 0, 0, 1, 1, 1}));
  CHECK_THAT(gradient(softplus, f32({0})), Near({0.5}));
  CHECK_THAT(round(f32({-1.5, 0.5, 2.5})), Near({-2, 0, 2}));
  on_each_instruction_set([] {
    const Tensor special = f32({inf, -inf, not_a_number, 3e38, -3e9});
    CHECK_THAT(floor(special), Near(special, 0));
    CHECK_THAT(ceil(special), Near(special, 0));
  });
}

TEST_CASE("reductions neither overflow nor divide by zero on the way") {
  const auto lse = [](const Tensor& x) { return logsumexp(x, 1); };
  const Tensor rows = f32({1e20, 1e20, -inf, -inf, 0, -inf}, {3, 2});
  CHECK_THAT(lse(rows), Near({1e20, -inf, 0}));
  CHECK_THAT(gradient(lse, rows), Near({0.5, 0.5, 0, 0, 1, 0}));
  CHECK_THAT(lse(zeros({1, 0})), Near({-inf}));
  CHECK_THAT(vector_norm(f32({3e30, 4e30, 5e30}), 3), Near({6e30}));
  CHECK_THAT(gradient([](const Tensor& x) { return vector_norm(x, 0.5); }, f32({0, 0})), Near({0, 0}));
  CHECK_THAT(var(f32({1e7 + 1, 1e7 + 2, 1e7 + 3})), Near({1}));
  CHECK_THAT(gradient([](const Tensor& x) { return stddev(x); }, f32({2, 2})), Near({0, 0}));
  CHECK_THAT(gradient([](const Tensor& x) { return prod(x); }, f32({2, 0, 3})), Near({0, 6, 0}));
  CHECK_THAT(prod(zeros({0})), Near({1}));
  CHECK_THAT(rms_norm(f32({1e30, -1e30})), Near({1, -1}));
  CHECK_THAT(select(cumsum(full({1'000'000}, 0.1), 0), 0, -1), Near({100'000}));
}

TEST_CASE("sorting is stable both ways and takes a NaN for the greatest") {
  const Tensor x = f32({2, not_a_number, 1, 2, 1});
  CHECK_THAT(argsort(x), Near({2, 4, 0, 3, 1}));
  CHECK_THAT(argsort(x, 0, true), Near({1, 0, 3, 2, 4}));
  CHECK_THAT(argmin(x, 0), Near({1}));
  CHECK_THAT(argmin(i64({0, INT64_MIN, INT64_MIN}), 0), Near({1}));
}

TEST_CASE("losses are finite where a target of zero meets a probability of zero") {
  const auto soft = [](const Tensor& x) { return cross_entropy(x, f32({0.5, 0, 0.5})); };
  CHECK_THAT(soft(f32({0, -inf, 0})), Near({0.693147}));
  CHECK_THAT(gradient(soft, f32({0, -inf, 0})), Near({0, 0, 0}));
  CHECK_THAT(cross_entropy(f32({0, -inf, 0}), i64({0}, {}), {.weight = f32({2, 1, 1})}), Near({0.693147}));
  CHECK_THAT(kl_div(f32({0, -inf}), f32({1, 0})), Near({0}));
  CHECK_THAT(binary_cross_entropy(f32({0, 1, 0}), f32({0, 1, 1}), Reduction::none), Near({0, 0, 100}));
  CHECK_THAT(binary_cross_entropy_with_logits(f32({-inf, 1e30, -1e30}), f32({0, 1, 1}), Reduction::none),
             Near({0, 0, 1e30}));
  CHECK_THROWS_WITH(mse_loss(zeros({3, 1}), zeros({3})), Says("mse_loss", "[3, 1]", "[3]"));
  CHECK_THROWS_WITH(binary_cross_entropy(f32({2}), f32({1})), Says("with_logits"));
}

TEST_CASE("ctc_loss ignores its padding and gives an impossible target no gradient") {
  const Tensor log_probs = f32({-1, -2, not_a_number, inf, -1, -2, -1, -2}, {2, 2, 2}),
               targets = i64({1, -7, 1, 1}, {2, 2});
  const auto loss = [&](const Tensor& x) {
    return ctc_loss(x, targets, i64({1, 2}), i64({1, 2}), {.reduction = Reduction::none});
  };
  CHECK_THAT(loss(log_probs), Near({2, inf}));
  CHECK_THAT(gradient(loss, log_probs), Near({0, -1, 0, 0, 0, 0, 0, 0}));
  CHECK_THROWS_WITH(ctc_loss(log_probs, targets, i64({1, 3}), i64({1, 2})), Says("input_lengths", "3"));
  CHECK_THROWS_WITH(ctc_loss(log_probs, targets, i64({1, 2}), i64({1, 2}), {.blank = 1}), Says("holds the blank"));
}

TEST_CASE("einsum and the rearranging ops name what is wrong") {
  const Tensor a = zeros({2, 3}), b = zeros({4, 5});
  CHECK_THROWS_WITH(einsum("ij,jk", {a, b}), Says("'j'", "3 and 4"));
  CHECK_THROWS_WITH(einsum("ii", {a}), Says("'i'", "2 and 3"));
  CHECK_THROWS_WITH(einsum("ijk", {a}), Says("ijk", "[2, 3]"));
  CHECK_THROWS_WITH(einsum("ij,jk", {a}), Says("2 operands"));
  CHECK_THROWS_WITH(einsum("ij->k", {a}), Says("'k'"));
  CHECK_THROWS_WITH(einsum("ij->ii", {a}), Says("twice"));
  CHECK_THROWS_WITH(einsum("i.j", {a}), Says("letter"));
  CHECK_THROWS_WITH(pad(a, {3, 0}, {Padding::reflect}), Says("pad", "[2, 3]"));
  CHECK_THROWS_WITH(pad(a, {-2, -2}), Says("cut more"));
  CHECK_THROWS_WITH(split(a, {1, 1}, 1), Says("[1, 1]", "[2, 3]"));
  CHECK_THROWS_WITH(scatter(a, 1, i64({3, 0}, {2, 1}), ones({})), Says("scatter", "index 3"));
  CHECK_THROWS_WITH(one_hot(i64({-1}), 4), Says("id -1"));
}

TEST_CASE("products are finite wherever the running product is") {
  CHECK_THAT(prod(cat({zeros({1}), full({600}, 5)})), Near({0}));
  CHECK_THAT(cumprod(f32({1e-30, 1e30, 1e30}), 0), Near({1e-30, 1, 1e30}));
  CHECK_THAT(gradient([](const Tensor& x) { return prod(x); }, f32({1e-20, 1e20, 1e20, 1e-20})),
             Near({1e20, 1e-20, 1e-20, 1e20}));
  CHECK_THAT(cumprod(i64({2, -3, 4}), 0), Near({2, -6, -24}));
}

TEST_CASE("the edges of some ops are PyTorch's") {
  const auto entropy = [](const Tensor& p) { return binary_cross_entropy(p, f32({1, 0})); };
  CHECK_THAT(gradient(entropy, f32({0, 1})), Near({-5e11, 5e11}));
  CHECK_THROWS_WITH(binary_cross_entropy(f32({1}), f32({2})), Says("target"));
  CHECK_THAT(pad(f32({1, 2, 3, 4}), {-1, 1}, {Padding::circular}), Near({2, 3, 4, 2}));
  CHECK_THAT(diagonal(reshape(arange(6), {3, 2}), -1), Near({2, 5}));
  CHECK_THAT(var(zeros({0})), Near({not_a_number}));
  CHECK_THAT(rms_norm(f32({3e38, 3e38})), Near({1, 1}));
  CHECK_THROWS_WITH(flip(zeros({2}), {0, -1}), Says("twice"));
}

TEST_CASE("multinomial draws in proportion and without replacement draws no class twice") {
  Generator generator(1);
  const Tensor weights = f32({1, 0, 3, 6}), pairs = multinomial(expand(weights, {20'000, 4}), 2, generator);
  const auto shares = [](const Tensor& ids) { return sum(one_hot(ids, 4), 0) / ids.numel(); };
  CHECK_THAT(shares(multinomial(weights, 20'000, generator, true)), Near({0.1, 0, 0.3, 0.6}, 0.01));
  CHECK_THAT(shares(select(pairs, 1, 1)),
             Near({0.3 / 7 + 0.6 / 4, 0, 0.1 / 3 + 0.6 * 3 / 4, 0.1 * 6 / 9 + 0.3 * 6 / 7}, 0.01));
  CHECK_FALSE(any(select(pairs, 1, 0) == select(pairs, 1, 1)).item<bool>());
  CHECK_THROWS_WITH(multinomial(weights, 4, generator), Says("4 above 0"));
  CHECK_THROWS_WITH(multinomial(f32({1, -1}), 1, generator), Says("at least 0"));
}

TEST_CASE("allclose takes its tolerances from its second argument") {
  CHECK(allclose(f64({100.0009, inf}), f64({100, inf})));
  CHECK_FALSE(allclose(f64({100.0011}), f64({100})));
  CHECK_FALSE(allclose(f64({0}), f64({inf})));
}

#define COMPILES(call, argument)                \
  [](auto a) {                                  \
    return requires(const Tensor& x) { call; }; \
  }(argument)

TEST_CASE("a switch or a real number does not compile as a dimension or a size") {
  CHECK(COMPILES(var(x, a), 0));
  CHECK_FALSE(COMPILES(var(x, a), false));
  CHECK_FALSE(COMPILES(norm(x, a), 2.0));
  CHECK(COMPILES(sort(x, a), 1));
  CHECK_FALSE(COMPILES(sort(x, a), true));
  CHECK_FALSE(COMPILES(topk(x, 3, a), false));
  CHECK_FALSE(COMPILES(interpolate(x, a), 2.0));
  CHECK_FALSE(COMPILES(normalize(x, 2, a), -1));
}
