#include "records.h"

#include <algorithm>

namespace {

/// The positions of row `row` of a matrix `wide` across, from its greatest value down.
Ids ranking(const Values& x, int64_t row) {
  Ids order = arange(wide).to_vector<int64_t>();
  std::ranges::stable_sort(order, std::greater(), [&](int64_t k) { return x[{row, k}]; });
  return order;
}

double ranked(const Values& x, int64_t row, int64_t rank) { return x[{row, ranking(x, row)[rank]}]; }

/// Of row `row` of a matrix `wide` across, less its mean.
double squares(const Values& x, int64_t row) {
  const double centre = total(wide, TERM((x[{row, k}]))) / wide;
  return total(wide, TERM(std::pow(x[{row, k}] - centre, 2)));
}

double product(const Values& x, int64_t row, int64_t count) {
  return count == 0 ? 1 : x[{row, count - 1}] * product(x, row, count - 1);
}

/// The last of x[2] that the index x[1], which is two across, sends to `i`; or else x[0].
double last_sent(const std::vector<Values>& x, const Shape& i) {
  for (int64_t k : {1, 0}) {
    if (x[1].id({i[0], k}) == i[1]) return x[2][{i[0], k}];
  }
  return x[0][i];
}

Tensor product_of_halves(const Inputs& x) {
  const auto [first, second] = chunk<2>(x[0], -1);
  return first * second;
}

Tensor drawn(const Tensor& ids) {
  Generator generator;
  return multinomial(cast(one_hot(ids, 4), DType::f32), 2, generator, true);
}

/// Pads rows of 4 by 2 before and 3 after, which then hold these positions.
OpRecord pad_record(const std::string& name, Padding mode, const Ids& positions) {
  return {
      name, {noise({batch, 4})}, OP(pad(x[0], {2, 3}, {mode})), {batch, 9}, ORACLE((x[0][{i[0], positions[i[1]]}]))};
}

}  // namespace

// clang-format off
// NOLINTBEGIN(bugprone-narrowing-conversions): an oracle returns positions as doubles
std::vector<OpRecord> structure_records() {
  const Inputs cube{noise({batch, 4, wide})}, matrix{noise({batch, wide})}, column{noise({batch, 1, 4})};
  const Inputs pair{noise({batch, 4}), noise({batch, 4})}, vector{noise({wide})};
  const Tensor picks = i64({2, 0, 2, 3, 2});
  const Inputs sent{pair[0], i64({3, 3, 0, 1, 2, 0}, {batch, 2}), pair[1]};
  const Tensor flags = i64({1, 1, 0, 1, 0, 0}, {batch, 2}) == 1, chosen = i64({1, 0, 0, 1}) == 1;
  return {
      {"sum", cube, OP(sum(x[0], -1)), {batch, 4}, ORACLE(total(wide, TERM((x[0][{i[0], i[1], k}]))))},
      {"sum of all", matrix, OP(sum(x[0])), {}, ORACLE(total(batch * wide, TERM((x[0][{k / wide, k % wide}]))))},
      {"sum of dimensions apart", cube, OP(sum(x[0], {0, 2}, true)), {1, 4, 1},
       ORACLE(total(batch * wide, TERM((x[0][{k / wide, i[1], k % wide}]))))},
      {"sum of booleans", {matrix[0] > 0}, OP(sum(x[0], 1)), {batch}, ORACLE(total(wide, TERM((x[0][{i[0], k}]))))},
      {"mean", cube, OP(mean(x[0], 1)), {batch, wide}, ORACLE(total(4, TERM((x[0][{i[0], k, i[1]}]))) / 4)},
      {"norm", matrix, OP(norm(x[0], 1)), {batch}, ORACLE(std::sqrt(total(wide, TERM(std::pow(x[0][{i[0], k}], 2)))))},
      {"amax", matrix, OP(amax(x[0], 1, true)), {batch, 1}, ORACLE(ranked(x[0], i[0], 0))},
      {"amin", matrix, OP(amin(x[0], -1)), {batch}, ORACLE(ranked(x[0], i[0], wide - 1))},
      {"max", vector, OP(max(x[0])), {}, ORACLE(ranked(x[0], 0, 0))},
      {"min", vector, OP(min(x[0])), {}, ORACLE(ranked(x[0], 0, wide - 1))},
      {"vector_norm", matrix, OP(vector_norm(x[0], 3, 1)), {batch},
       ORACLE(std::cbrt(total(wide, TERM(std::pow(std::abs(x[0][{i[0], k}]), 3)))))},
      {"vector_norm 1", matrix, OP(vector_norm(x[0], 1, 1, true)), {batch, 1}, ORACLE(total(wide, TERM(std::abs(x[0][{i[0], k}]))))},
      {"vector_norm infinity", matrix, OP(vector_norm(x[0], inf, 1)), {batch},
       ORACLE(std::max(ranked(x[0], i[0], 0), -ranked(x[0], i[0], wide - 1)))},
      {"any", {flags}, OP(any(x[0], 1)), {batch}, ORACLE((x[0][{i[0], 0}] + x[0][{i[0], 1}] > 0))},
      {"all", {flags}, OP(all(x[0], 1)), {batch}, ORACLE((x[0][{i[0], 0}] * x[0][{i[0], 1}]))},
      {"logsumexp", cube, OP(logsumexp(x[0], 1)), {batch, wide}, ORACLE(std::log(total(4, TERM(std::exp(x[0][{i[0], k, i[1]}])))))},
      {"var", matrix, OP(var(x[0], 1)), {batch}, ORACLE(squares(x[0], i[0]) / (wide - 1))},
      {"stddev", matrix, OP(stddev(x[0], 1, {.correction = 0, .keepdim = true})), {batch, 1},
       ORACLE(std::sqrt(squares(x[0], i[0]) / wide))},
      {"prod", {pair[0]}, OP(prod(x[0], 1)), {batch}, ORACLE(product(x[0], i[0], 4))},
      {"cumsum", cube, OP(cumsum(x[0], 1)), {batch, 4, wide}, ORACLE(total(i[1] + 1, TERM((x[0][{i[0], k, i[2]}]))))},
      {"cumsum of booleans", {flags}, OP(cumsum(x[0], -1)), {batch, 2}, ORACLE(total(i[1] + 1, TERM((x[0][{i[0], k}]))))},
      {"logcumsumexp", cube, OP(logcumsumexp(x[0], 1)), {batch, 4, wide},
       ORACLE(std::log(total(i[1] + 1, TERM(std::exp(x[0][{i[0], k, i[2]}])))))},
      {"cumprod", {noise({batch, 5})}, OP(cumprod(x[0], 1)), {batch, 5}, ORACLE(product(x[0], i[0], i[1] + 1))},

      {"reshape", {pair[0]}, OP(reshape(x[0], {-1, 2})), {2 * batch, 2}, ORACLE((x[0][{i[0] / 2, i[0] % 2 * 2 + i[1]}]))},
      {"flatten", cube, OP(flatten(x[0], 1)), {batch, 4 * wide}, ORACLE((x[0][{i[0], i[1] / wide, i[1] % wide}]))},
      {"squeeze", column, OP(squeeze(x[0], 1)), {batch, 4}, ORACLE((x[0][{i[0], 0, i[1]}]))},
      {"unsqueeze", matrix, OP(unsqueeze(x[0], -2)), {batch, 1, wide}, ORACLE((x[0][{i[0], i[2]}]))},
      {"transpose", cube, OP(transpose(x[0], 0, -1)), {wide, 4, batch}, ORACLE((x[0][{i[2], i[1], i[0]}]))},
      {"permute", cube, OP(permute(x[0], {2, 0, 1})), {wide, batch, 4}, ORACLE((x[0][{i[1], i[2], i[0]}]))},
      {"expand", column, OP(expand(x[0], {2, -1, 5, 4})), {2, batch, 5, 4}, ORACLE(x[0][i])},
      {"clone", matrix, OP(clone(x[0])), {batch, wide}, ORACLE(x[0][i])},
      {"contiguous", matrix, OP(contiguous(x[0])), {batch, wide}, ORACLE(x[0][i])},
      {"cast", matrix, OP(cast(3 * x[0], DType::i64)), {batch, wide}, ORACLE(std::trunc(3 * x[0][i]))},

      {"slice", matrix, OP(slice(x[0], 1, 2, -3, 4)), {batch, 4}, ORACLE((x[0][{i[0], 2 + 4 * i[1]}]))},
      {"select", cube, OP(select(x[0], 1, -1)), {batch, wide}, ORACLE((x[0][{i[0], 3, i[1]}]))},
      {"unbind", cube, OP(unbind(x[0], 1)[2]), {batch, wide}, ORACLE((x[0][{i[0], 2, i[1]}]))},
      {"chunk", matrix, OP(chunk(x[0], 4, 1)[3]), {batch, 4}, ORACLE((x[0][{i[0], 15 + i[1]}]))},
      {"split", matrix, OP(split(x[0], {5, 0, 14}, 1)[2]), {batch, 14}, ORACLE((x[0][{i[0], 5 + i[1]}]))},
      {"split by size", matrix, OP(split(x[0], 8, 1).back()), {batch, 3}, ORACLE((x[0][{i[0], 16 + i[1]}]))},
      {"chunk in two", {pair[0]}, product_of_halves, {batch, 2}, ORACLE((x[0][i] * x[0][{i[0], 2 + i[1]}]))},
      {"cat", {pair[0], matrix[0]}, OP(cat({x[0], x[1]}, 1)), {batch, 4 + wide},
       ORACLE((i[1] < 4 ? x[0][i] : x[1][{i[0], i[1] - 4}]))},
      {"stack", pair, OP(stack({x[0], x[1], x[0]}, 1)), {batch, 3, 4}, ORACLE((x[i[1] % 2][{i[0], i[2]}]))},

      {"flip", cube, OP(flip(x[0], {1, -1})), {batch, 4, wide}, ORACLE((x[0][{i[0], 3 - i[1], wide - 1 - i[2]}]))},
      {"roll", matrix, OP(roll(x[0], -21, 1)), {batch, wide}, ORACLE((x[0][{i[0], (i[1] + 2) % wide}]))},
      {"tile", {pair[0]}, OP(tile(x[0], {2, 1, 3})), {2, batch, 12}, ORACLE((x[0][{i[1], i[2] % 4}]))},
      {"repeat_interleave", {pair[0]}, OP(repeat_interleave(x[0], 3, 1)), {batch, 12}, ORACLE((x[0][{i[0], i[1] / 3}]))},
      {"diagonal", cube, OP(diagonal(x[0], 1, 2, 1)), {batch, 3}, ORACLE((x[0][{i[0], i[1] + 1, i[1]}]))},
      {"pad", cube, OP(pad(x[0], {-1, 2, 1, -2}, {.value = 7})), {batch, 3, wide + 1},
       ORACLE((i[1] < 1 || i[2] >= wide - 1 ? 7 : x[0][{i[0], i[1] - 1, i[2] + 1}]))},
      {"pad of an image", {noise({batch, 1, 3, 4})}, OP(pad(x[0], {1, 1, 1, 1})), {batch, 1, 5, 6},
       ORACLE((i[2] % 4 == 0 || i[3] % 5 == 0 ? 0 : x[0][{i[0], 0, i[2] - 1, i[3] - 1}]))},
      {"pad of an image by reflection", {noise({batch, 1, 3, 4})}, OP(pad(x[0], {1, 1, 1, 1}, {Padding::reflect})), {batch, 1, 5, 6},
       ORACLE((x[0][{i[0], 0, Ids{1, 0, 1, 2, 1}[i[2]], Ids{1, 0, 1, 2, 3, 2}[i[3]]}]))},
      pad_record("pad by reflection", Padding::reflect, {2, 1, 0, 1, 2, 3, 2, 1, 0}),
      pad_record("pad by replication", Padding::replicate, {0, 0, 0, 1, 2, 3, 3, 3, 3}),
      pad_record("pad in a circle", Padding::circular, {2, 3, 0, 1, 2, 3, 0, 1, 2}),

      {"einsum of three", {pair[0], noise({2, 4, wide}), matrix[0]}, OP(einsum("bi, oij, bj -> ob", x)), {2, batch},
       ORACLE(total(4 * wide, TERM((x[0][{i[1], k / wide}] * x[1][{i[0], k / wide, k % wide}] * x[2][{i[1], k % wide}]))))},
      {"einsum with dots", {column[0], noise({2, 4}), noise({5})}, OP(einsum("...k,...k,A", x)), {batch, 2, 5},
       ORACLE(x[2][i] * total(4, TERM((x[0][{i[0], 0, k}] * x[1][{i[1], k}]))))},
      {"einsum of attention's scores", {noise({batch, 2, 2, 4}), noise({batch, 5, 2, 4})}, OP(einsum("bqhd,bkhd->bhqk", x)), {batch, 2, 2, 5},
       ORACLE(total(4, TERM((x[0][{i[0], i[2], i[1], k}] * x[1][{i[0], i[3], i[1], k}]))))},
      {"einsum of a trace", {noise({batch, 4, 2, 4})}, OP(einsum("biji->b", x)), {batch},
       ORACLE(total(8, TERM((x[0][{i[0], k / 2, k % 2, k / 2}]))))},

      {"scatter", sent, OP(scatter(x[0], 1, x[1], x[2])), {batch, 4}, ORACLE(last_sent(x, i))},
      {"scatter_add", sent, OP(scatter_add(x[0], 1, x[1], x[2])), {batch, 4},
       ORACLE(x[0][i] + total(2, TERM((x[1].id({i[0], k}) == i[1] ? x[2][{i[0], k}] : 0))))},
      {"one_hot", {sent[1]}, OP(one_hot(x[0], 5)), {batch, 2, 5}, ORACLE((x[0].id({i[0], i[1]}) == i[2]))},
      {"masked_select", {pair[0], chosen}, OP(masked_select(x[0], x[1])), {2 * batch}, ORACLE((x[0][{i[0] / 2, i[0] % 2 * 3}]))},
      {"nonzero", {flags}, OP(nonzero(x[0])), {3, 2}, [](const auto&, const Shape& i) { return std::array{0, 0, 0, 1, 1, 1}[2 * i[0] + i[1]]; }},
      {"multinomial of a certainty", {i64({2, 0, 3})}, OP(drawn(x[0])), {batch, 2},
       ORACLE(x[0][{i[0]}])},
      {"sort", matrix, OP(sort(x[0]).values), {batch, wide}, ORACLE(ranked(x[0], i[0], wide - 1 - i[1]))},
      {"argsort", matrix, OP(argsort(x[0], 1, true)), {batch, wide}, ORACLE(ranking(x[0], i[0])[i[1]])},
      {"topk of the least", matrix, OP(topk(x[0], 4, 1, false).values), {batch, 4}, ORACLE(ranked(x[0], i[0], wide - 1 - i[1]))},
      {"argmin", matrix, OP(argmin(x[0], 1)), {batch}, ORACLE(ranking(x[0], i[0]).back())},
      {"index_select", {cube[0], picks}, OP(index_select(x[0], 1, x[1])), {batch, 5, wide},
       ORACLE((x[0][{i[0], x[1].id({i[1]}), i[2]}]))},
      {"index_add", {pair[0], picks, noise({batch, 5})}, OP(index_add(x[0], 1, x[1], x[2])), {batch, 4},
       ORACLE(x[0][i] + total(5, TERM((x[1].id({k}) == i[1] ? x[2][{i[0], k}] : 0))))},
      {"gather", {pair[0], i64({3, 3, 0, 1, 2, 0}, {batch, 2})}, OP(gather(x[0], 1, x[1])), {batch, 2},
       ORACLE((x[0][{i[0], x[1].id(i)}]))},
      {"embedding", {i64({4, 4, 0, 1, 2, 0}, {batch, 2}), noise({5, wide})}, OP(embedding(x[0], x[1])), {batch, 2, wide},
       ORACLE((x[1][{x[0].id({i[0], i[1]}), i[2]}]))},
      {"topk values", matrix, OP(topk(x[0], 4).values), {batch, 4}, ORACLE(ranked(x[0], i[0], i[1]))},
      {"topk indices", matrix, OP(topk(x[0], 4).indices), {batch, 4}, ORACLE(ranking(x[0], i[0])[i[1]])},
      {"topk_log_softmax values", matrix, OP(topk_log_softmax(x[0], 4).values), {batch, 4},
       ORACLE(ranked(x[0], i[0], i[1]) - std::log(total(wide, TERM(std::exp(x[0][{i[0], k}])))))},
      {"topk_log_softmax indices", matrix, OP(topk_log_softmax(x[0], 4).indices), {batch, 4},
       ORACLE(ranking(x[0], i[0])[i[1]])},
      {"argmax", matrix, OP(argmax(x[0], 1)), {batch}, ORACLE(ranking(x[0], i[0])[0])},
  };
}
// NOLINTEND(bugprone-narrowing-conversions)
// clang-format on
