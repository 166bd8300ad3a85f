// The kernels for norms and images, at the sizes and layouts where they change their way, against compositions.
#include "records.h"
#include "testing.h"

namespace {

void check_alike(const Tensor& x, const Function& fused, const Function& composed) {
  const Tensor weights = noise(composed(x).shape());
  const auto weighted = [&](const Function& f) { return [&](const Tensor& x) { return f(x) * weights; }; };
  CHECK_THAT(fused(x), Near(composed(x), 1e-9));
  CHECK_THAT(gradient(weighted(fused), x), Near(gradient(weighted(composed), x), 1e-9));
}

Tensor standardized(const Tensor& x, const Dims& dims) {
  return (x - mean(x, dims, true)) / sqrt(var(x, dims, {0, true}) + 1e-5);
}

/// Each norm, and the dimensions of [batch, channels, positions] that share their moments.
std::vector<std::pair<Function, Ids>> norms() {
  return {{OF_X(batch_norm(x, {}, {})), {0, 2}}, {OF_X(group_norm(x, 1)), {1, 2}}, {OF_X(layer_norm(x)), {2}}};
}

}  // namespace

TEST_CASE("the kernels for channels match compositions across their strips and bands", "[threads]") {
  const Threads threads(3);
  for (const Shape& shape : {Shape{520, 2, 3}, Shape{3, 260, 2}, Shape{2, 6, 300}}) {
    const Tensor input = 1000 + noise(shape);
    for (const auto& norm : norms()) {
      check_alike(input, norm.first, OF_X(standardized(x - 1000, norm.second)));  // the subtraction is exact
    }
    check_alike(input, OF_X(log_softmax(x, 1)), OF_X(x - logsumexp(x, 1, true)));
    check_alike(input, OF_X(cumsum(x, 1) / 1000), OF_X(matmul(tril(ones({x.size(1), x.size(1)}, x.type())), x) / 1000));
  }
}

TEST_CASE("the norms keep the digits of f32 far from 0 and at any scale") {
  for (const Shape& shape : {Shape{40, 3, 5}, Shape{2, 3, 45}}) {
    for (const Tensor& exact : {1e5 + noise(shape), 1e36 * noise(shape)}) {
      const Tensor x = cast(exact, DType::f32);
      for (const auto& norm : norms()) {
        const Tensor expected = standardized(cast(x, DType::f64), norm.second);
        on_each_instruction_set([&] { CHECK_THAT(cast(norm.first(x), DType::f64), Near(expected, 1e-6)); });
      }
    }
  }
}

TEST_CASE("images with their channels last are pooled and resized as any others") {
  const Tensor images = permute(noise({2, 7, 9, 11}), {0, 3, 1, 2});
  const std::vector<Function> ops{
      OF_X(avg_pool2d(x, {3, 2}, {.stride = 2, .padding = 1})),
      OF_X(avg_pool2d(x, 4, {.padding = 1, .ceil_mode = true, .count_include_pad = false})),
      OF_X(adaptive_avg_pool2d(x, {2, 4})),
      OF_X(interpolate(x, {10, 5}, Interpolation::cubic)),
  };
  for (const Function& op : ops) {
    CHECK(op(images).strides()[1] == 1);
    check_alike(images, op, [&](const Tensor& x) { return op(contiguous(x)); });
  }
}

TEST_CASE("a norm with no weights still checks its size") {
  const ParameterStore params;
  const Tensor x = ones({2, 6});
  CHECK_THROWS_WITH(nn::LayerNorm(params, 4, {.affine = false})(x), Says("LayerNorm", "4", "[2, 6]"));
  CHECK_THROWS_WITH(nn::RMSNorm(params, 4, {.affine = false})(x), Says("RMSNorm", "4", "[2, 6]"));
  CHECK_THROWS_WITH(nn::GroupNorm(params, 2, 4, {.affine = false})(x), Says("GroupNorm", "4", "[2, 6]"));
}
