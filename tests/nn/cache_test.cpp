#include "testing.h"

TEST_CASE("rotary positions turn each pair by its own angle in both layouts") {
  const Tensor x = reshape(f64({1, 2, 3, 4, 1, 2, 3, 4}), {1, 8});  // 2 heads of size 4
  const auto turned = [](double a, double b, double angle) {
    return std::pair(a * std::cos(angle) - b * std::sin(angle), b * std::cos(angle) + a * std::sin(angle));
  };
  // At position 3 and with a theta of 100, the two pairs turn by 3 and by 3 / 10.
  const auto [a, c] = turned(1, 3, 3);
  const auto [b, d] = turned(2, 4, 0.3);
  CHECK_THAT(nn::RotaryPositions(4, {.theta = 100})(x, 3), Near({a, b, c, d, a, b, c, d}, 1e-12));
  const auto [e, f] = turned(1, 2, 3);
  const auto [g, h] = turned(3, 4, 0.3);
  CHECK_THAT(nn::RotaryPositions(4, {.theta = 100, .interleaved = true})(x, 3), Near({e, f, g, h, e, f, g, h}, 1e-12));

  // Over 60 positions, the first pair turns 9.5 times, and is left alone. The second turns 0.95 times, and is slowed.
  const auto [slow_b, slow_d] = turned(2, 4, 0.3 / 8);
  const nn::RotaryPositions scaled(4, {.theta = 100, .scaling = {{.original_positions = 60}}});
  CHECK_THAT(scaled(x, 3), Near({a, slow_b, c, slow_d, a, slow_b, c, slow_d}, 1e-12));
  CHECK_THROWS_WITH(nn::RotaryPositions(3), Says("even"));
  CHECK_THROWS_WITH(scaled(ones({2, 6})), Says("heads * 4", "[2, 6]"));
}

TEST_CASE("grouped heads give what repeated keys give") {
  Generator generator(1);
  const auto random = [&](const Shape& shape) { return randn(shape, generator, DType::f64); };
  const Tensor query = random({2, 6, 3, 4});
  const Tensor keys = random({2, 2, 5, 4});
  const Tensor values = random({2, 2, 5, 3});
  ScaledDotProductOptions options{.mask = random({2, 1, 1, 5}) > -1, .bias = random({6, 3, 5}), .causal = true};
  const Tensor expected =
      scaled_dot_product_attention(query, repeat_interleave(keys, 3, 1), repeat_interleave(values, 3, 1), options);
  CHECK_THROWS_WITH(scaled_dot_product_attention(query, keys, values, options), Says("[2, 2, 5, 4]"));
  options.enable_gqa = true;
  CHECK_THAT(scaled_dot_product_attention(query, keys, values, options), Near(expected, 1e-12));
  const auto attend = [&](const std::vector<Tensor>& x) {
    return scaled_dot_product_attention(x[0], x[1], x[2], options);
  };
  CHECK_THAT(gradcheck(attend, {query, keys, values}), Passes());
  CHECK_THROWS_WITH(scaled_dot_product_attention(slice(query, 1, 0, 5), keys, values, options), Says("multiple"));
}

TEST_CASE("a cache has a position for each row and can be cut back and grows in place") {
  const ParameterStore params;
  const nn::TransformerEncoder body(params.root(), 8, 2, 2);
  Generator generator(1);
  const Tensor x = randn({2, 6, 8}, generator);
  const auto columns = [&](int64_t first, int64_t end) { return slice(x, 1, first, end); };
  const NoGrad no_grad;
  const Evaluation evaluation;

  nn::TransformerCache cache{.padding = i64({0, 2})};
  CHECK_THAT(cache.next_positions(4), Near({0, 1, 2, 3, 0, 0, 0, 1}));
  body(columns(0, 3), {.causal = true}, &cache);
  body(columns(3, 4), {.causal = true}, &cache);
  const float* before = cache.past[0].keys.data<float>();
  body(columns(0, 2), {.causal = true}, &cache);  // a guess, which is taken back
  cache.truncate(4);
  cache.keep(i64({1}));
  const Tensor last = body(slice(columns(4, 6), 0, 1), {.causal = true}, &cache);
  CHECK_THAT(last, Near(slice(body(slice(columns(2, 6), 0, 1), {.causal = true}), 1, 2), 1e-5));
  CHECK(cache.past[0].keys.data<float>() == before);
  CHECK_THROWS_WITH(cache.truncate(7), Says("7", "has 6"));
}
