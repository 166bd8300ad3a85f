#include "spatial.h"

namespace {

using All = std::vector<Values>;

/// One-dimensional ops are described with a height of 1, which their tensors lack.
Shape within(Shape index, int64_t rank) {
  if (rank == 1) index.erase(2);
  return index;
}

Shape with_height(Shape index, int64_t rank) {
  if (rank == 1) index.insert(2, 0);
  return index;
}

ConvOptions options_of(const PlainConvolution& c, int64_t rank) {
  return rank == 1 ? ConvOptions{c.stride[1], c.padding[1], c.dilation[1], c.groups} : c.options();
}

OpRecord conv_record(const std::string& name, int64_t rank, const PlainConvolution& c) {
  const auto oracle = [=](const All& x, const Shape& i) {
    double sum = x[2][{i[1]}];
    c.each_term(with_height(i, rank),
                [&](const Shape& at, const Shape& w) { sum += x[0][within(at, rank)] * x[1][within(w, rank)]; });
    return sum;
  };
  return {name,
          {noise(within(c.input, rank)), noise(within(c.weight, rank)) / 2, noise({c.weight[0]})},
          OP((rank == 1 ? conv1d : conv2d)(x[0], x[1], x[2], options_of(c, rank))),
          within(c.output(), rank),
          oracle};
}

/// Its padding and groups follow from its operands' shapes, so it takes any.
OpRecord same_conv_record(const std::string& name, int64_t rank, const PlainConvolution& c) {
  OpRecord record = conv_record(name, rank, c);
  record.op = [=](const Inputs& x) {
    if (x[0].dim() != rank + 2 || x[1].dim() != rank + 2) return conv2d(x[0], x[1], x[2]);  // which says what is wrong
    const Sizes padding = rank == 1 ? Sizes(x[1].size(2) / 2) : Sizes(x[1].size(2) / 2, x[1].size(3) / 2);
    return (rank == 1 ? conv1d : conv2d)(x[0], x[1], x[2], {c.stride[1], padding, 1, x[0].size(1) / x[1].size(1)});
  };
  return record;
}

/// From the shape of the result of `c` back to that of its input, where the stride leaves one position over.
OpRecord transposed_record(const std::string& name, int64_t rank, const PlainConvolution& c) {
  const auto oracle = [=](const All& x, const Shape& i) {
    double sum = x[2][{i[1]}];
    each_index(c.output(), [&](const Shape& from) {
      if (from[0] != i[0]) return;
      c.each_term(from, [&](const Shape& at, const Shape& w) {
        if (within(at, rank) == i) sum += x[0][within(from, rank)] * x[1][within(w, rank)];
      });
    });
    return sum;
  };
  ConvOptions options = options_of(c, rank);
  options.output_padding = rank == 1 ? Sizes(1) : Sizes(0, 1);
  return {name,
          {noise(within(c.output(), rank)), noise(within(c.weight, rank)) / 2, noise({c.input[1]})},
          OP((rank == 1 ? conv_transpose1d : conv_transpose2d)(x[0], x[1], x[2], options)),
          within(c.input, rank),
          oracle};
}

/// The values of the window at `i`. Pooling is a convolution with a group for each channel.
std::vector<double> window(const PlainConvolution& c, const Values& x, const Shape& i) {
  std::vector<double> values;
  c.each_term(with_height(i, i.size() - 2),
              [&](const Shape& at, const Shape&) { values.push_back(x[within(at, i.size() - 2)]); });
  return values;
}

double greatest(const std::vector<double>& values) { return std::ranges::max(values); }
double average(const std::vector<double>& values, int64_t count) {
  return total(std::ssize(values), TERM(values[k])) / static_cast<double>(count);
}
double average(const std::vector<double>& values) { return average(values, std::ssize(values)); }

/// x [batch, 4, positions], standardised over the elements that are `alike` to the one at `i`, then scaled and shifted
double standardised(const All& x, const Shape& i, const std::function<bool(const Shape&)>& alike,
                    int64_t positions = 5) {
  std::vector<double> values;
  each_index({batch, 4, positions}, [&](const Shape& k) {
    if (alike(k)) values.push_back(x[0][k]);
  });
  const double centre = average(values);
  for (double& value : values) value = (value - centre) * (value - centre);
  return (x[0][i] - centre) / std::sqrt(average(values) + 1e-5) * x[1][{i[1]}] + x[2][{i[1]}];
}

Tensor by_fixed_moments(const Inputs& x) {
  return batch_norm(x[0], full_like(x[1], 0.5), full_like(x[1], 2), x[1], x[2]);
}

}  // namespace

// clang-format off
std::vector<OpRecord> spatial_records() {
  const PlainConvolution line{{batch, 4, 1, wide + 1}, {6, 2, 1, 3}, {1, 2}, {0, 3}, {1, 2}, 2};
  const PlainConvolution plane{{batch, 2, 4, 6}, {4, 1, 2, 3}, {1, 2}, {1, 0}, {2, 1}, 2};
  const PlainConvolution windows{{batch, 2, 5, 6}, {2, 1, 3, 2}, {2, 2}, {1, 0}, {1, 1}, 2};
  const PlainConvolution strips{{batch, 2, 1, wide}, {2, 1, 1, 3}, {1, 3}, {0, 1}, {1, 1}, 2}, holed{strips.input, strips.weight, {1, 4}, {0, 1}, {1, 2}, 2};
  const PlainConvolution pairs{{batch, 1, 5, 2 * wide + 1}, {1, 1, 2, 2}, {2, 2}};
  const Inputs images{noise(windows.input)}, signals{noise({batch, 2, wide})};
  const Inputs channels{noise({batch, 4, 5}), noise({4}), noise({4})}, tracked{channels[0], channels[1], channels[2], noise({4}), positive({4})};
  return {
      conv_record("conv1d", 1, line),
      conv_record("conv2d in groups", 2, plane),
      conv_record("conv2d", 2, {{batch, 2, 3, 4}, {5, 2, 3, 3}, {1, 1}, {1, 1}}),
      same_conv_record("conv1d that keeps its size", 1, {{batch, 4, 1, 9}, {4, 1, 1, 5}, {1, 1}, {0, 2}, {1, 1}, 4}),
      same_conv_record("conv2d that keeps its size", 2, {{batch, 2, 3, 8}, {2, 1, 3, 5}, {1, 1}, {1, 2}, {1, 1}, 2}),
      same_conv_record("conv2d that halves its size", 2, {{batch, 2, 4, 5}, {2, 1, 3, 3}, {2, 2}, {1, 1}, {1, 1}, 2}),
      same_conv_record("conv2d of single pixels", 2, {{batch, 2, 2, 5}, {4, 2, 1, 1}}),
      transposed_record("conv_transpose1d", 1, line),
      transposed_record("conv_transpose2d", 2, plane),

      {"max_pool1d", signals, OP(max_pool1d(x[0], 3, {.stride = 4, .padding = 1, .dilation = 2})), {batch, 2, 5},
       ORACLE(greatest(window(holed, x[0], i)))},
      {"max_pool2d", images, OP(max_pool2d(x[0], {3, 2}, {.stride = 2, .padding = {1, 0}})), windows.output(),
       ORACLE(greatest(window(windows, x[0], i)))},
      {"max_pool2d in pairs", {noise(pairs.input)}, OP(max_pool2d(x[0], 2)), pairs.output(), ORACLE(greatest(window(pairs, x[0], i)))},
      {"max_pool2d over the end", images, OP(max_pool2d(x[0], 4, {.ceil_mode = true})), {batch, 2, 2, 2},
       ORACLE(greatest(window({windows.input, {2, 1, 4, 4}, {4, 4}, {0, 0}, {1, 1}, 2}, x[0], i)))},
      {"avg_pool1d", signals, OP(avg_pool1d(x[0], 3, {.padding = 1, .count_include_pad = false})), {batch, 2, 7},
       ORACLE(average(window(strips, x[0], i)))},
      {"avg_pool2d", images, OP(avg_pool2d(x[0], {3, 2}, {.stride = 2, .padding = {1, 0}})), windows.output(),
       ORACLE(average(window(windows, x[0], i), 6))},
      {"avg_pool2d over the end", images, OP(avg_pool2d(x[0], 4, {.ceil_mode = true})), {batch, 2, 2, 2},
       ORACLE(average(window({windows.input, {2, 1, 4, 4}, {4, 4}, {0, 0}, {1, 1}, 2}, x[0], i)))},
      {"adaptive_avg_pool1d", signals, OP(adaptive_avg_pool1d(x[0], 1)), {batch, 2, 1},
       ORACLE(total(wide, TERM((x[0][{i[0], i[1], k}]))) / wide)},
      {"adaptive_avg_pool2d to one", images, OP(adaptive_avg_pool2d(x[0], 1)), {batch, 2, 1, 1},
       ORACLE(total(30, TERM((x[0][{i[0], i[1], k / 6, k % 6}]))) / 30)},
      {"adaptive_avg_pool2d", images, OP(adaptive_avg_pool2d(x[0], {2, 3})), {batch, 2, 2, 3},
       ORACLE(average(window({windows.input, {2, 1, 3, 2}, {2, 2}, {0, 0}, {1, 1}, 2}, x[0], i)))},
      {"group_norm", channels, OP(group_norm(x[0], 2, x[1], x[2])), {batch, 4, 5},
       ORACLE(standardised(x, i, [&](const Shape& k) { return k[0] == i[0] && k[1] / 2 == i[1] / 2; }))},
      {"group_norm over many positions", {noise({batch, 4, 9}), channels[1], channels[2]}, OP(group_norm(x[0], 2, x[1], x[2])), {batch, 4, 9},
       ORACLE(standardised(x, i, [&](const Shape& k) { return k[0] == i[0] && k[1] / 2 == i[1] / 2; }, 9))},
      {"batch_norm", channels, OP(batch_norm(x[0], {}, {}, x[1], x[2])), {batch, 4, 5},
       ORACLE(standardised(x, i, [&](const Shape& k) { return k[1] == i[1]; }))},
      {"batch_norm over many positions", {noise({batch, 4, 25}), channels[1], channels[2]}, OP(batch_norm(x[0], {}, {}, x[1], x[2])),
       {batch, 4, 25}, ORACLE(standardised(x, i, [&](const Shape& k) { return k[1] == i[1]; }, 25))},
      {"batch_norm by fixed moments", channels, by_fixed_moments, {batch, 4, 5},
       ORACLE((x[0][i] - 0.5) / std::sqrt(2 + 1e-5) * x[1][{i[1]}] + x[2][{i[1]}])},
      {"batch_norm by running moments", tracked, OP(batch_norm(x[0], x[3], x[4], x[1], x[2])), {batch, 4, 5},
       ORACLE((x[0][i] - x[3][{i[1]}]) / std::sqrt(x[4][{i[1]}] + 1e-5) * x[1][{i[1]}] + x[2][{i[1]}])},
  };
}
// clang-format on
