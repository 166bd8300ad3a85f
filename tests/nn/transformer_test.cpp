#include "testing.h"

namespace {

ParameterStore in_f64() { return ParameterStore({.dtype = DType::f64}); }

Tensor head_of(const Tensor& x, int64_t row, int64_t length) { return slice(slice(x, 0, row, row + 1), 1, 0, length); }

}  // namespace

TEST_CASE("a Transformer's rows are the same in a padded batch as alone") {
  const nn::TransformerOptions options{.norm_first = GENERATE(false, true)};
  const ParameterStore params = in_f64();
  const nn::TransformerEncoder encoder(params.root() / "encoder", 6, 2, 2, options);
  const nn::TransformerDecoder decoder(params.root() / "decoder", 6, 2, 2, options);
  const nn::RelativePositions distances(params.root() / "distances", 2);
  const Ids source_lengths{4, 0, 2}, target_lengths{1, 3, 2};
  const Tensor padding = unsqueeze(~length_mask(i64(source_lengths), 5), 2);
  const Tensor source = noise({3, 5, 6}), target = noise({3, 4, 6}), mask = noise({3, 1, 5, 5}) > -1;
  const Tensor memory = encoder(masked_fill(source, padding, not_a_number),
                                {.lengths = i64(source_lengths), .mask = mask, .bias = distances(5)});
  const Tensor output = decoder(target, memory, i64(source_lengths), {i64(target_lengths)});
  CHECK_FALSE(any(masked_select(memory, padding)).item<bool>());
  const Tensor by_layer = encoder.layers[0](source, {i64(source_lengths)});
  for (int64_t row = 0; row < 3; ++row) {
    const int64_t s = source_lengths[row], t = target_lengths[row];
    const Tensor own_mask = slice(slice(select(mask, 0, row), 1, 0, s), 2, 0, s);
    const Tensor alone = encoder(head_of(source, row, s), {.mask = own_mask, .bias = distances(s)});
    CHECK_THAT(head_of(memory, row, s), Near(alone, 1e-12));
    CHECK_THAT(head_of(output, row, t), Near(decoder(head_of(target, row, t), alone), 1e-12));
    CHECK_THAT(head_of(by_layer, row, s), Near(encoder.layers[0](head_of(source, row, s)), 1e-12));
  }
}

TEST_CASE("a Transformer gives the same with its cache as without") {
  const nn::TransformerOptions options{.norm_first = GENERATE(false, true), .shared = GENERATE(false, true)};
  const ParameterStore params = in_f64();
  const nn::TransformerEncoder body(params.root() / "body", 6, 3, 2, options);
  const nn::TransformerDecoder decoder(params.root() / "decoder", 6, 3, 3, options);
  const nn::RelativePositions distances(params.root() / "distances", 3, {.causal = true});
  const Tensor x = noise({4, 7, 6}), memory = noise({2, 5, 6}), lengths = i64({5, 3});
  nn::TransformerCache past, state = decoder.remember(memory, lengths);
  std::vector<Tensor> continued, decoded;
  for (const Tensor& part : split(x, {3, 1, 1, 2}, 1)) {
    const Tensor bias = distances(part.size(1), state.length());
    continued.push_back(body(part, {.causal = true, .bias = bias}, &past));
    Tensor weights;
    decoded.push_back(decoder.step(part, state, {.bias = bias}, &weights));
    CHECK_THAT(sum(slice(slice(weights, 0, 2), 2, 0, 3), 2), Near(ones({2, part.size(1)}), 1e-12));
  }
  CHECK_THAT(cat(continued, 1), Near(body(x, {.causal = true, .bias = distances(7)}), 1e-12));
  CHECK_THAT(cat(decoded, 1),
             Near(decoder(x, repeat_interleave(memory, 2, 0), repeat_interleave(lengths, 2, 0), {.bias = distances(7)}),
                  1e-12));
}

TEST_CASE("copies of a cache grow apart and a gradient flows through one") {
  ParameterStore params = in_f64();
  const nn::TransformerEncoder body(params.root(), 4, 2, 1);
  const auto run = [&](const Tensor& x, nn::TransformerCache& cache) {
    Tensor last;
    for (const Tensor& step : chunk(x, x.size(1), 1)) last = body(step, {.causal = true}, &cache);
    return last;
  };
  const Tensor start = noise({2, 4, 4}), one = noise({2, 2, 4}), other = noise({2, 2, 4}), swap = i64({1, 0});
  const auto whole = [&](const Tensor& a, const Tensor& b) {
    return slice(body(cat({a, b}, 1), {.causal = true}), 1, -1);
  };
  nn::TransformerCache first;
  run(start, first);
  nn::TransformerCache second = first, swapped = first;
  swapped.keep(swap);
  run(slice(one, 1, 0, 1), first);
  CHECK_THAT(run(other, second), Near(whole(start, other), 1e-12));
  CHECK_THAT(run(slice(one, 1, 1), first), Near(whole(start, one), 1e-12));
  CHECK_THAT(run(one, swapped), Near(whole(index_select(start, 0, swap), one), 1e-12));
  first.keep(swap);  // which by now holds its storage alone
  CHECK_THAT(run(other, first), Near(whole(index_select(cat({start, one}, 1), 0, swap), other), 1e-12));
  const auto loss = [&] {
    nn::TransformerCache cache;
    run(one, cache);
    cache.keep(swap);
    return run(other, cache);
  };
  CHECK_THAT(gradcheck(loss, params), Passes());
}

TEST_CASE("a shared stack has the weights of one layer") {
  const ParameterStore params;
  const nn::TransformerEncoder encoder(params.root(), 4, 2, 3, {.shared = true});
  const Tensor x = cast(noise({1, 3, 4}), DType::f32);
  CHECK(params.parameters().size() == 12);
  CHECK_THAT(encoder(x), Near(encoder.layers[0](encoder.layers[0](encoder.layers[0](x)))));
}

TEST_CASE("sinusoidal positions are the paper's") {
  const double slow = 3 / std::pow(10000, 0.4), slowest = 3 / std::pow(10000, 0.8);
  CHECK_THAT(select(nn::SinusoidalPositions()(zeros({2, 5}, DType::f64), 2), 0, 1),
             Near({std::sin(3.0), std::cos(3.0), std::sin(slow), std::cos(slow), std::sin(slowest)}, 1e-14));
}

TEST_CASE("relative positions fall into T5's buckets") {
  const bool causal = GENERATE(false, true);
  const ParameterStore params;
  const nn::RelativePositions distances(params.root(), 1, {.causal = causal});
  distances.weight.assign(unsqueeze(arange(32), 1));
  const Tensor from_the_middle = select(select(distances(401), 0, 0), 0, 200);
  const Tensor buckets =
      index_select(from_the_middle, 0, i64({-200, -64, -32, -31, -16, -15, -8, -7, 0, 1, 11, 12, 90, 91}) + 200);
  // A distance d past the e exact ones has bucket e + floor(e log(d / e) / log(128 / e)).
  CHECK(buckets.to_vector<int64_t>() == (causal ? Ids{31, 26, 21, 21, 16, 15, 8, 7, 0, 0, 0, 0, 0, 0}
                                                : Ids{15, 14, 12, 11, 10, 9, 8, 7, 0, 17, 24, 25, 30, 31}));
}

TEST_CASE("the Transformer's layers name what does not fit") {
  const ParameterStore params;
  const nn::TransformerEncoder encoder(params.root(), 4, 2, 1);
  const Tensor x = ones({2, 3, 4});
  nn::TransformerCache cache;
  CHECK_THROWS_WITH(nn::MultiheadAttention(params.root() / "odd", 5, 2), Says("width of 5", "2 heads"));
  CHECK_THROWS_WITH(encoder(ones({2, 3, 5})), Says("[batch, time, 4]", "5]"));
  CHECK_THROWS_WITH(encoder(x, {i64({3, 4})}), Says("length of 4", "[2, 3, 4]"));
  CHECK_THROWS_WITH(encoder(x, {i64({3})}), Says("[1]", "[2, 3, 4]"));
  CHECK_THROWS_WITH(encoder(x, {i64({3, 2})}, &cache), Says("cache", "not lengths"));
  const nn::MultiheadAttention& attention = encoder.layers[0].self_attn;
  CHECK_THROWS_WITH(attention.attend(x, attention.remember(x), {i64({3, 2})}), Says("queries", "remember"));
  nn::TransformerCache state = nn::TransformerDecoder(params.root() / "decoder", 4, 2, 1).remember(x);
  CHECK_THROWS_WITH(state.keep(i64({1, 0})), Says("row 1", "memory"));
  CHECK_THROWS_WITH(nn::LearnedPositions(params.root() / "positions", 4, 4)(x, 2), Says("5 positions", "the 4"));
}

TEST_CASE("every matrix of a Transformer layer starts within Xavier's bound") {
  ParameterStore params;
  const nn::TransformerEncoderLayer layer(params.root(), 128, 4, {.feed_forward = 512});
  for (const char* name : {"self_attn.out_proj.weight", "linear2.weight"}) {
    const Tensor weight = params[name];
    const double bound = std::sqrt(6.0 / static_cast<double>(weight.size(0) + weight.size(1)));
    CHECK(max(abs(weight)).item<double>() == Approx(bound).epsilon(0.001));
  }
}
