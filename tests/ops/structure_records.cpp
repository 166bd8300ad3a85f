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

}  // namespace

// clang-format off
// NOLINTBEGIN(bugprone-narrowing-conversions): an oracle returns positions as doubles
std::vector<OpRecord> structure_records() {
  const Inputs cube{noise({batch, 4, wide})}, matrix{noise({batch, wide})}, column{noise({batch, 1, 4})};
  const Inputs pair{noise({batch, 4}), noise({batch, 4})}, vector{noise({wide})};
  const Tensor picks = i64({2, 0, 2, 3, 2});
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
      {"cat", {pair[0], matrix[0]}, OP(cat({x[0], x[1]}, 1)), {batch, 4 + wide},
       ORACLE((i[1] < 4 ? x[0][i] : x[1][{i[0], i[1] - 4}]))},
      {"stack", pair, OP(stack({x[0], x[1], x[0]}, 1)), {batch, 3, 4}, ORACLE((x[i[1] % 2][{i[0], i[2]}]))},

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
