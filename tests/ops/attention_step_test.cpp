// Attention at the lengths where its kernels cut their work up, against its composition in f64.
#include "testing.h"

namespace {

/// [batch, time, heads * size] -> [batch, heads, time, size], as a model has them
Tensor heads_of(const Shape& shape, int64_t heads) {
  return transpose(reshape(cast(noise(shape), DType::f32), {shape[0], shape[1], heads, -1}), 1, 2);
}

Tensor composed(const Tensor& query, const Tensor& keys, const Tensor& values) {
  const auto for_each_head = [&](const Tensor& x) {
    return repeat_interleave(cast(x, DType::f64), query.size(1) / x.size(1), 1);
  };
  const Tensor scores =
      matmul(cast(query, DType::f64), transpose(for_each_head(keys), 2, 3)) / std::sqrt(query.size(3));
  const Tensor seen = tril(ones({query.size(2), keys.size(2)}, DType::boolean), keys.size(2) - query.size(2));
  return cast(matmul(softmax(scores, -1, seen), for_each_head(values)), DType::f32);
}

}  // namespace

TEST_CASE("grouped attention is right for one query and for many over caches of any length", "[threads]") {
  const auto [queries, positions] =
      GENERATE(table<int64_t, int64_t>({{1, 1}, {1, 37}, {1, 65}, {1, 1100}, {130, 300}, {110, 50}}));
  CAPTURE(queries, positions);
  const Tensor query = 3 * heads_of({2, queries, 64}, 4);
  const Tensor keys = heads_of({2, positions, 32}, 2);
  const Tensor values = heads_of({2, positions, 160}, 2);
  const Near expected(composed(query, keys, values), 1e-5);
  const Threads threads(3);
  on_each_instruction_set([&] {
    CHECK_THAT(scaled_dot_product_attention(query, keys, values, {.causal = true, .enable_gqa = true}), expected);
  });
}

TEST_CASE("a step of attention passes over keys that score -inf and keeps a NaN") {
  const Tensor query = ones({1, 1, 1, 16});
  const Tensor is_early = reshape(arange(80) < 60, {80, 1});
  const Tensor values = where(is_early, 5, ones({1, 1, 80, 16}));
  const auto attend = [&](double early, double late) {
    return scaled_dot_product_attention(query, where(is_early, early, full({1, 1, 80, 16}, late)), values);
  };
  CHECK_THAT(attend(-inf, -100), Near(query));
  CHECK_THAT(attend(-inf, -inf), Near(0 * query));
  CHECK_THAT(attend(not_a_number, 0), Near(not_a_number * query));
}
