// Values at the edge of what a dtype holds.
#include "testing.h"

TEST_CASE("a shape counts a negative dimension from the end and refuses one out of range") {
  const Tensor x = zeros({2, 3, 4});
  CHECK(x.shape()[-1] == 4);
  CHECK(x.strides()[-3] == 12);
  CHECK_THROWS_WITH(x.shape()[3], Says("[2, 3, 4]", "dimension 3"));
  CHECK_THROWS_WITH(x.shape()[-4], Says("dimension -4"));
}

TEST_CASE("softmax keeps a probability however small") {
  on_each_instruction_set([] {
    CHECK_THAT(log(softmax(f32({40, -35}), 0)), Near({0, -75}));
    CHECK_THAT(log(softmax(f32({0, -95, -200, -inf}), 0)), Near({0, -95, -inf, -inf}, 1e-4));
    CHECK_THAT(log(softmax(f64({0, -700}), 0)), Near({0, -700}));
    CHECK_THAT(log(attention(ones({1, 1}), f32({40, -35}, {2, 1}), ones({2, 1})).weights), Near({0, -75}));
  });
}

TEST_CASE("clamp passes on a bound that is NaN") {
  CHECK_THAT(clamp(f32({-4, 7}), not_a_number, 1), Near({not_a_number, not_a_number}));
  CHECK_THAT(clamp(f32({-4, 7}), 0, f32({not_a_number, 1})), Near({not_a_number, 1}));
}

TEST_CASE("integers stay exact") {
  const Tensor ids = i64({20'000'001, 5});
  const Tensor filled = masked_fill(ids, ids == 5, 0.0);
  CHECK(filled.dtype() == DType::i64);
  CHECK(filled.to_vector<int64_t>() == Ids{20'000'001, 0});
  CHECK(masked_fill(ids > 9, ids == 5, 1).dtype() == DType::boolean);
  CHECK_THROWS_WITH(masked_fill(ids, ids == 5, -inf), Says("masked_fill", "i64 cannot hold"));
  CHECK((ids > 20'000'000.0).to_vector<int64_t>() == Ids{1, 0});

  CHECK(full_like(ids, INT64_MAX).to_vector<int64_t>() == Ids{INT64_MAX, INT64_MAX});
  CHECK(pad(ids, {1, 0}, {.value = INT64_MAX - 1}).to_vector<int64_t>() == Ids{INT64_MAX - 1, 20'000'001, 5});
  CHECK_THROWS_WITH(full_like(ids, 1e30), Says("i64 cannot hold"));
  CHECK(arange(INT64_MAX - 3, INT64_MAX, 2).to_vector<int64_t>() == Ids{INT64_MAX - 3, INT64_MAX - 1});

  CHECK(pow(i64({3, -2, 0}), i64({17, 63, 0})).to_vector<int64_t>() == Ids{129'140'163, INT64_MIN, 1});
  CHECK_THAT(pow(i64({2}), -1), Near({0.5}));
  CHECK_THROWS_WITH(pow(10, i64({19})), Says("pow", "i64 cannot hold 10 to the power of 19"));
  CHECK_THROWS_WITH(pow(2, i64({-1})), Says("pow", "cast"));
}
