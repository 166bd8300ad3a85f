#include <numbers>

#include "testing.h"

namespace {

using Tensors = std::vector<Tensor>;

/// The output, then the gradient of each input.
Tensors differentiated(Tensors inputs, const Tensor& upstream, const std::function<Tensor(const Tensors&)>& f) {
  Tape tape;
  for (Tensor& x : inputs) x = tape.watch(x);
  const Tensor y = f(inputs);
  Tensors results = tape.grad(y, inputs, {false, upstream});
  results.insert(results.begin(), detach(y));
  return results;
}

}  // namespace

TEST_CASE("attention over several blocks of queries is the softmax of its scores at any thread count") {
  const auto lengths = GENERATE(std::pair(200, 200), std::pair(97, 270), std::pair(250, 70), std::pair(1, 33));
  const int64_t queries = lengths.first, positions = lengths.second;
  const bool causal = GENERATE(false, true);
  const Tensors inputs{transpose(noise({2, queries, 3, 16}), 1, 2), noise({2, 3, positions, 16}),
                       noise({2, 3, positions, 5}), noise({3, queries, positions})};
  const Tensor mask = noise({2, 1, 1, positions}) > -1, upstream = noise({2, 3, queries, 5});
  const Tensor behind = arange(positions) <= unsqueeze(arange(queries), 1) + (causal ? positions - queries : positions);
  const Tensors expected = differentiated(inputs, upstream, [&](const Tensors& x) {
    return matmul(softmax(matmul(x[0], transpose(x[1], 2, 3)) / 4 + x[3], -1, mask & behind), x[2]);
  });
  const auto fused = [&](int count) {
    const Threads threads(count);
    return differentiated(inputs, upstream, [&](const Tensors& x) {
      return scaled_dot_product_attention(x[0], x[1], x[2], {.mask = mask, .bias = x[3], .causal = causal});
    });
  };
  const Tensors one = fused(1), three = fused(3);
  for (size_t k = 0; k < expected.size(); ++k) {
    CHECK_THAT(one[k], Near(expected[k], 1e-12));
    CHECK_THAT(three[k], Near(one[k], 0));
  }
  CHECK(transpose(one[0], 1, 2).is_contiguous());
}

TEST_CASE("attention's tensors grow with the length and not with its square") {
  constexpr int64_t length = 4096, input_bytes = length * 8 * sizeof(float);
  const Tensor x = cast(noise({length, 8}), DType::f32);
  const MemoryStats before = memory_stats();
  Generator generator;
  const Training training(generator);
  const Tensors results = differentiated({x, x, x}, x, [](const Tensors& in) {
    return scaled_dot_product_attention(in[0], in[1], in[2], {.causal = true, .dropout = 0.1});
  });
  // The weights alone would be 512 inputs.
  CHECK(memory_stats().peak_bytes <= std::max(before.peak_bytes, before.live_bytes + 10 * input_bytes));
}

TEST_CASE("attention names what does not fit") {
  const Tensor x = ones({2, 5, 4});
  const auto attend = [&](const ScaledDotProductOptions& options) {
    return scaled_dot_product_attention(x, x, x, options);
  };
  CHECK_THROWS_WITH(scaled_dot_product_attention(x, ones({2, 5, 3}), x), Says("[2, 5, 4]", "[2, 5, 3]"));
  CHECK_THROWS_WITH(attend({.mask = ones({5, 5})}), Says("mask", "f32"));
  CHECK_THROWS_WITH(attend({.bias = ones({5, 4})}), Says("[5, 4]", "[2, 5, 5]"));
  CHECK_THROWS_WITH(attend({.dropout = 2}), Says("dropout", "2"));
  CHECK_THROWS_WITH(attend({.query_lengths = i64({2, 3})}), Says("key_lengths", "undefined"));
  CHECK_THROWS_WITH(attend({.query_lengths = i64({2, 2}), .key_lengths = i64({2, 3})}),
                    Says("query_lengths", "5 rows"));
  CHECK_THROWS_WITH(attend({.query_lengths = i64({6, -1}), .key_lengths = i64({2, 3})}),
                    Says("query_lengths", "5 rows"));
  CHECK_THROWS_WITH(attend({.query_lengths = i64({5}), .key_lengths = i64({2, 3})}), Says("[1]", "[2]"));
}

TEST_CASE("gelu keeps its relative accuracy far into both tails") {
  const Tensor x = linspace(-11, 11, 2201, DType::f64);
  std::vector<double> exact = x.to_vector<double>();
  for (double& value : exact) value = std::erfc(-value / std::numbers::sqrt2) / 2 * value;
  const Tensor expected = tensor(exact);
  on_each_instruction_set([&] {
    CHECK(allclose(gelu(x), expected, 1e-13, 1e-300));
    CHECK(allclose(cast(gelu(cast(x, DType::f32)), DType::f64), expected, 2e-5, 1e-37));
    for (const Function& f : {Function(gelu), Function(gelu_tanh)}) {
      CHECK_THAT(f(f32({-3e38, 3e38, inf, not_a_number})), Near(f32({0, 3e38, inf, not_a_number})));
      CHECK_THAT(gradient(f, f32({-3e38, -50, 50, 3e38})), Near({0, 0, 1, 1}));
    }
  });
}
