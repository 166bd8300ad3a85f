#include "spatial.h"
#include "testing.h"

namespace {

/// The result, then the gradients of the input and the weight under `upstream_for`.
Inputs by_definition(const PlainConvolution& c, const Tensor& input, const Tensor& weight) {
  const Values x(input), w(weight), g(upstream_for(zeros(c.output(), DType::f64)));
  Inputs results{zeros(c.output(), DType::f64), zeros_like(input), zeros_like(weight)};
  const auto add = [&](size_t k, const Shape& index, double value) {
    int64_t flat = 0;
    for (int64_t d = 0; d < 4; ++d) flat += index[d] * results[k].strides()[d];
    results[k].mutable_data<double>()[flat] += value;
  };
  each_index(c.output(), [&](const Shape& i) {
    c.each_term(i, [&](const Shape& at, const Shape& tap) {
      add(0, i, x[at] * w[tap]), add(1, at, g[i] * w[tap]), add(2, tap, g[i] * x[at]);
    });
  });
  return results;
}

Inputs by_kernels(const PlainConvolution& c, const Tensor& input, const Tensor& weight) {
  Tape tape;
  const Tensor x = tape.watch(input), w = tape.watch(weight), y = conv2d(x, w, {}, c.options());
  const Gradients gradients = tape.backward(y, upstream_for(y));
  return {detach(y), gradients[x], gradients[w]};
}

}  // namespace

TEST_CASE("a convolution is right where blocks and threads cut through rows and images", "[threads]") {
  for (const PlainConvolution& c : {PlainConvolution{{7, 4, 23, 21}, {10, 2, 3, 3}, {1, 1}, {1, 1}, {1, 1}, 2},
                                    PlainConvolution{{1, 6, 2, 2100}, {7, 6, 1, 5}, {1, 3}, {0, 7}, {1, 2}},
                                    PlainConvolution{{90, 8, 3, 3}, {8, 1, 3, 3}, {1, 1}, {2, 2}, {2, 2}, 8},
                                    PlainConvolution{{2, 3, 9, 37}, {4, 3, 3, 3}, {2, 2}, {1, 0}},
                                    PlainConvolution{{1, 19, 20, 31}, {19, 1, 4, 3}, {1, 1}, {0, 3}, {1, 2}, 19},
                                    PlainConvolution{{3, 7, 11, 50}, {7, 1, 2, 5}, {3, 2}, {1, 2}, {2, 1}, 7}}) {
    const Tensor x = noise(c.input), w = noise(c.weight);
    const Inputs expected = by_definition(c, x, w);
    for (int count : {1, 3}) {
      const Threads threads(count);
      on_each_instruction_set([&] {
        const Inputs actual = by_kernels(c, x, w);
        for (size_t k = 0; k < 3; ++k) CHECK_THAT(actual[k], Near(expected[k], 1e-11));
      });
    }
  }
}

TEST_CASE("a wide 3 x 3 convolution takes fewer multiplications and is the sum of its narrow halves", "[threads]") {
  for (const PlainConvolution& c : {PlainConvolution{{3, 33, 9, 12}, {35, 33, 3, 3}, {1, 1}, {1, 1}},
                                    PlainConvolution{{2, 40, 41, 43}, {32, 40, 3, 3}, {1, 1}, {0, 2}},
                                    PlainConvolution{{12, 32, 1, 4}, {48, 32, 3, 3}, {1, 1}, {3, 1}}}) {
    const Tensor x = noise(c.input), w = noise(c.weight);
    const Inputs first = by_kernels(c, slice(x, 1, 0, 16), slice(w, 1, 0, 16));
    const Inputs second = by_kernels(c, slice(x, 1, 16), slice(w, 1, 16));
    const Inputs expected{first[0] + second[0], cat({first[1], second[1]}, 1), cat({first[2], second[2]}, 1)};
    for (int count : {1, 3}) {
      const Threads threads(count);
      on_each_instruction_set([&] {
        const Inputs exact = by_kernels(c, x, w), narrow = by_kernels(c, cast(x, DType::f32), cast(w, DType::f32));
        for (size_t k = 0; k < 3; ++k) {
          CHECK(max(abs(exact[k] - expected[k])).item<double>() < 1e-11);
          CHECK((norm(cast(narrow[k], DType::f64) - expected[k]) / norm(expected[k])).item<double>() < 1e-6);
        }
      });
    }
    const Tensor bias = noise({c.weight[0]});
    const Profiler profiler;
    const Tensor y = conv2d(x, w, bias, c.options());
    CHECK(profiler.rows()[0].flops < 2 * y.numel() * c.input[1] * 9 * 2 / 3);
    CHECK(max(abs(y - reshape(bias, {-1, 1, 1}) - expected[0])).item<double>() < 1e-11);
  }
}

TEST_CASE("a NaN or an infinity in a wide 3 x 3 convolution reaches only the outputs that read it") {
  for (const double odd : {not_a_number, inf}) {
    const Tensor x = ones({1, 32, 16, 16});
    x[0][5][6][9].assign(full({}, odd));
    const Tensor expected = full({14, 14}, 32 * 9);
    slice(slice(expected, 0, 4, 7), 1, 7, 10).assign(full({}, odd));
    CHECK_THAT(conv2d(x, ones({32, 32, 3, 3}))[0][0], Near(expected, 0));
  }
}

TEST_CASE("a transposed convolution by single pixels pads each row of its output") {
  const auto padded = [](const Tensor& x) {
    return conv_transpose2d(x, ones({1, 1, 1, 1}), {}, {.dilation = 2, .output_padding = 1});
  };
  CHECK_THAT(padded(f32({1, 2, 3, 4}, {1, 1, 2, 2})), Near({1, 2, 0, 3, 4, 0, 0, 0, 0}));
  const Tensor places = reshape(arange(9), {3, 3});
  CHECK_THAT(gradient([&](const Tensor& x) { return padded(x) * places; }, ones({1, 1, 2, 2})), Near({0, 1, 3, 4}));
}

TEST_CASE("a convolution in bf16 rounds its factors and nothing else") {
  const PlainConvolution c{{2, 4, 5, 5}, {32, 4, 3, 3}};
  const Tensor x = cast(round(4 * noise(c.input)), DType::f32), w = cast(round(4 * noise(c.weight)), DType::f32);
  const Tensor expected = by_definition(c, cast(x, DType::f64), cast(w, DType::f64))[0];
  const PrecisionGuard guard(Precision::bf16);
  CHECK_THAT(conv2d(x * 1.001, w), Near(expected, 0));
}

TEST_CASE("max pooling passes a NaN on and gives a tie to the first") {
  on_each_instruction_set([] {
    CHECK_THAT(max_pool1d(f32({not_a_number, 1, 2, not_a_number, -inf, -inf}, {1, 1, 6}), 2),
               Near({not_a_number, not_a_number, -inf}));
    CHECK_THAT(gradient([](const Tensor& x) { return max_pool2d(x, 2); }, f32({1, 5, 5, 5}, {1, 1, 2, 2})),
               Near({0, 1, 0, 0}));
  });
}

TEST_CASE("convolutions and pooling name what does not fit") {
  const Tensor x = zeros({2, 4, 5, 5});
  CHECK_THROWS_WITH(conv2d(x, zeros({6, 3, 3, 3})), Says("conv2d", "4 channels", "takes 3"));
  CHECK_THROWS_WITH(conv2d(x, zeros({5, 2, 3, 3}), {}, {.groups = 2}), Says("2 groups"));
  CHECK_THROWS_WITH(conv2d(x, zeros({6, 4, 3, 3}), {}, {.dilation = 3}), Says("spans 7", "5"));
  CHECK_THROWS_WITH(conv2d(x, zeros({6, 4, 3, 3}), {}, {.stride = 0}), Says("stride", "[0]"));
  CHECK_THROWS_WITH(conv2d(x, zeros({6, 4, 3, 3}), zeros({4})), Says("bias", "[6]"));
  CHECK_THROWS_WITH(conv1d(x, zeros({6, 4, 3})), Says("conv1d", "3 dimensions"));
  CHECK_THROWS_WITH(conv_transpose2d(x, zeros({4, 1, 3, 3}), {}, {.output_padding = 1}), Says("output_padding"));
  CHECK_THROWS_WITH(max_pool2d(x, 2, {.padding = 2}), Says("max_pool2d", "half"));
  CHECK_THROWS_WITH(max_pool1d(zeros({1, 1, 1}), 2, {.padding = 1, .dilation = 2}), Says("misses"));
}
