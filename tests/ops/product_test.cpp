// The packed products: every edge of their tiles and blocks, their number formats, and their copies of weights.
#include <algorithm>

#include "testing.h"

namespace {

using Numbers = std::vector<double>;
using Inputs = std::vector<Tensor>;

/// x [m, k] times the transpose of w [n, k], by three loops.
Tensor plain_linear(const Tensor& x, const Tensor& w) {
  const int64_t m = x.size(0), n = w.size(0), k = x.size(1);
  const Numbers left = x.to_vector<double>(), right = w.to_vector<double>();
  Numbers y(m * n);
  for (int64_t i = 0; i < m * n; ++i) {
    const double *a = &left[i / n * k], *b = &right[i % n * k];
    for (int64_t j = 0; j < k; ++j) y[i] += a[j] * b[j];
  }
  return f64(y, {m, n});
}

Tensor in_bf16(const Tensor& x) {
  Numbers numbers = x.to_vector<double>();
  for (double& number : numbers) {
    int exponent = 0;
    const double fraction = std::frexp(number, &exponent);
    number = std::ldexp(std::nearbyint(256 * fraction), exponent - 8);
  }
  return f64(numbers, x.shape());
}

Tensor noise32(const Shape& shape) { return cast(noise(shape), DType::f32); }

Tensor weight_of(ParameterStore& params, const std::string& name, const Tensor& values) {
  Tensor weight = params.root().parameter(name, values.shape(), init::normal(0, 1));
  weight.assign(values);
  return weight;
}

Tensor by_columns(const Tensor& x) { return transpose(contiguous(transpose(x, 0, 1)), 0, 1); }

}  // namespace

TEST_CASE("products of numbers that both float formats hold are exact at each edge of a tile or a block", "[threads]") {
  const auto [m, n, k] = GENERATE(table<int64_t, int64_t, int64_t>(
      {{1, 5, 1}, {5, 64, 3}, {7, 65, 17}, {13, 33, 257}, {3, 17, 1030}, {271, 40, 33}, {37, 277, 34}, {32, 32, 519}}));
  CAPTURE(m, n, k);
  Generator generator;
  const Tensor x = cast(randint(-1, 2, {m, k}, generator), DType::f32) * 127;
  const Tensor w = cast(randint(-1, 2, {n, k}, generator), DType::f32) * 63;
  const Tensor bias = cast(randint(-9, 9, {n}, generator), DType::f32);
  const Near expected(cast(plain_linear(x, w), DType::f32) + bias, 0);
  ParameterStore params;
  const Inputs rights{w, by_columns(w), weight_of(params, "w", w),
                      transpose(weight_of(params, "turned", transpose(w, 0, 1)), 0, 1)};
  on_each_instruction_set([&] {
    for (const Precision precision : {Precision::f32, Precision::bf16}) {
      const PrecisionGuard guard(precision);
      for (size_t i = 0; i < 2 * rights.size(); ++i) {
        CAPTURE(precision, i);
        const Threads threads(i % 3 == 0 ? 1 : 3);
        CHECK_THAT(linear(i % 2 == 0 ? x : by_columns(x), rights[i / 2], bias), expected);
      }
    }
  });
}

TEST_CASE("bf16 gives the exact product of its rounded factors") {
  ParameterStore params;
  // Odd multiples of 1/256, of which many are ties of bf16.
  const auto factor = [](const Shape& shape) {
    Generator generator(shape[0]);
    const Tensor odd = cast(randint(-400, 400, shape, generator), DType::f32) * 2 + 1;
    return cat({odd / 256, full({shape[0], 1}, 809.0 / 256)}, 1);
  };
  const Tensor x = factor({40, 200}), plain = factor({70, 200}), w = weight_of(params, "w", plain);
  const Near in_halves(plain_linear(in_bf16(x), in_bf16(w)), 1e-4);
  const Tensor wide_x = noise({40, 200}), wide_w = noise({70, 200});
  on_each_instruction_set([&] {
    CHECK_THAT(linear(x, w), !in_halves);
    const PrecisionGuard halves(Precision::bf16);
    CHECK_THAT(linear(x, w), in_halves);
    CHECK_THAT(linear(x, plain), in_halves);
    CHECK_THAT(linear(wide_x, wide_w), Near(plain_linear(wide_x, wide_w), 1e-13));
  });
  CHECK(precision() == Precision::f32);
}

TEST_CASE("a NaN or an infinity in a factor spoils its own row or column of a product and no other") {
  const PrecisionGuard guard(GENERATE(Precision::f32, Precision::bf16, Precision::int8));
  ParameterStore params;
  const double bad = GENERATE(as<double>(), inf, not_a_number);
  const Tensor x = f32({1, 1, bad, 1, 0, 0}, {3, 2});
  const Tensor w = weight_of(params, "w", f32({1, 1, 0, 0, 1, bad, 1, 1, 1, 1}, {5, 2}));
  on_each_instruction_set([&] {
    const double no = not_a_number;
    CHECK_THAT(linear(x, w) * 0, Near({0, 0, no, 0, 0, no, no, no, no, no, 0, 0, no, 0, 0}));
  });
}

TEST_CASE("a product sees each change of a weight") {
  ParameterStore params;
  Tensor w = weight_of(params, "w", ones({8, 4}));
  const Tensor x = ones({1, 4});
  const auto first = [&] { return linear(x, w).to_vector<double>()[0]; };
  const Scratch scratch;
  save(params, scratch / "ones");
  CHECK(first() == 4);
  w.assign(full({8, 4}, 2));
  CHECK(first() == 8);
  w.mutable_data<float>()[0] = 3;
  CHECK(first() == 9);
  optim::SGD sgd(params, {.lr = 1});
  {
    Tape tape;
    sgd.step(tape.backward(sum(w)));
  }
  CHECK(first() == 5);
  CHECK_THAT(linear(x, slice(w, 0, 2)), Near(full({1, 6}, 4)));
  load(params, scratch / "ones");
  CHECK(first() == 4);
}

TEST_CASE("backward takes the precision of each op's forward and f32 for int8") {
  ParameterStore params;
  const Tensor w = weight_of(params, "w", noise32({64, 80})), x = noise32({64, 80}), g = noise32({64, 64});
  const auto gradient_under = [&](Precision forward, Precision backward) {
    const PrecisionGuard outer(backward);
    const auto layer = [&](const Tensor& x) {
      const PrecisionGuard inner(forward);
      return linear(x, w) * g;
    };
    return gradient(layer, x);
  };
  const Tensor turned = transpose(w, 0, 1);
  CHECK_THAT(gradient_under(Precision::bf16, Precision::f32), Near(plain_linear(in_bf16(g), in_bf16(turned)), 1e-5));
  CHECK_THAT(gradient_under(Precision::f32, Precision::bf16), Near(plain_linear(g, turned), 1e-5));
  CHECK_THAT(gradient_under(Precision::int8, Precision::int8), Near(plain_linear(g, turned), 1e-5));
}

TEST_CASE("the gradient of a weight that many steps use is the sum of theirs") {
  ParameterStore params({.dtype = DType::f64});
  const Tensor w = weight_of(params, "w", noise({6, 6}) * 0.3), inputs = noise({100, 3, 6});
  const auto loss = [&] {
    const Tensor derived = w * w;
    Tensor h = zeros({3, 6}, DType::f64);
    for (const Tensor& x : unbind(inputs)) {
      h = tanh(linear(h, w) + matmul(x, transpose(w, 0, 1)) + matmul(h, derived) + select(w, 0, 1));
    }
    return sum(h);
  };
  CHECK_THAT(gradcheck(loss, params), Passes());
}

TEST_CASE("linear_cross_entropy in several blocks agrees with its parts and keeps no logits") {
  const Reduction reduction = GENERATE(Reduction::mean, Reduction::none);
  Generator generator;
  const Tensor targets = randint(0, 5000, {600}, generator);
  const Inputs inputs{noise({600, 3}), noise({5000, 3}), noise({5000})};
  const auto results = [&](bool fused) {
    Tape tape;
    const Tensor x = tape.watch(inputs[0]), w = tape.watch(inputs[1]), bias = tape.watch(inputs[2]);
    const CrossEntropyOptions options{0.1, targets.to_vector<int64_t>()[7], reduction};
    const int64_t before = memory_stats().live_bytes;
    const Tensor loss = fused ? linear_cross_entropy(x, w, bias, targets, options)
                              : cross_entropy(linear(x, w, bias), targets, options);
    CHECK((memory_stats().live_bytes - before < 1'000'000) == fused);
    const Gradients gradients = tape.backward(sum(loss * 3));
    return Inputs{detach(loss), gradients[x], gradients[w], gradients[bias]};
  };
  const Inputs fused = results(true), parts = results(false);
  for (size_t i = 0; i < fused.size(); ++i) CHECK_THAT(fused[i], Near(parts[i], 1e-11));
}

TEST_CASE("linear_consistency_loss in several blocks agrees with its parts, where a class is ruled out too") {
  Generator generator;
  const Tensor targets = randint(1, 5000, {301}, generator);
  const Inputs inputs{noise({301, 3}), cos(noise({301, 3})), noise({5000, 3}),
                      where(arange(5000) == 0, -inf, noise({5000}))};
  const auto results = [&](bool fused) {
    Tape tape;
    Inputs x;
    for (const Tensor& input : inputs) x.push_back(tape.watch(input));
    const ConsistencyOptions options{.alpha = 2, .ignore_index = targets.to_vector<int64_t>()[7]};
    const Tensor loss = fused ? linear_consistency_loss(x[0], x[1], x[2], x[3], targets, options)
                              : consistency_loss(linear(x[0], x[2], x[3]), linear(x[1], x[2], x[3]), targets, options);
    CHECK(std::isfinite(loss.item<double>()));
    const Gradients gradients = tape.backward(loss * 3);
    return Inputs{detach(loss), gradients[x[0]], gradients[x[1]], gradients[x[2]], gradients[x[3]]};
  };
  const Inputs fused = results(true);
  const Inputs parts = results(false);
  for (size_t i = 0; i < fused.size(); ++i) CHECK_THAT(fused[i], Near(parts[i], 1e-11));
}

TEST_CASE("topk_log_softmax of long rows agrees with its parts") {
  const Tensor rising = cast(arange(0, 3000), DType::f32) / 10, masked = full({3000}, -inf);
  const Tensor x = stack({noise32({3000}) * 30, rising, -rising, zeros({3000}), where(rising > 299.7, rising, masked)});
  on_each_instruction_set([&] {
    const Ranked fused = topk_log_softmax(x, 5), parts = topk(log_softmax(x, -1), 5);
    CHECK_THAT(fused.values, Near(parts.values, 1e-5));
    CHECK_THAT(fused.indices, Near(parts.indices, 0));
  });
}

TEST_CASE("a product by a weight has the same bits however many threads cut it up", "[threads]") {
  const ParameterStore params;
  const nn::Linear layer(params.root(), 300, 83);
  for (const int64_t rows : {7, 65, 249}) {
    const Tensor x = cast(noise({rows, 300}), DType::f32);
    const auto on_threads = [&](int count) {
      const Threads threads(count);
      return layer(x);
    };
    const Tensor exact = linear(cast(x, DType::f64), cast(layer.weight, DType::f64), cast(layer.bias, DType::f64));
    CHECK_THAT(on_threads(1), Near(exact, 1e-5));
    for (const int count : {3, 7, 16}) CHECK_THAT(on_threads(count), Near(on_threads(1), 0));
  }
}
