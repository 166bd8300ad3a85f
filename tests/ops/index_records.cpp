#include <set>

#include "records.h"

namespace {

using All = std::vector<Values>;

constexpr int64_t edges = 7, nodes = 4;

/// x[0] [nodes, 2], x[1] an index [edges, 2], x[2] a source: all that meets at `i`.
std::vector<double> arrivals(const All& x, const Shape& i, bool include_self) {
  std::vector<double> values;
  for (int64_t edge = 0; edge < edges; ++edge) {
    if (x[1].id({edge, i[1]}) == i[0]) values.push_back(x[2][{edge, i[1]}]);
  }
  if (include_self || values.empty()) values.push_back(x[0][i]);
  return values;
}

double reduced(const std::vector<double>& values, ScatterReduction reduction) {
  if (reduction == ScatterReduction::amax) return std::ranges::max(values);
  if (reduction == ScatterReduction::amin) return std::ranges::min(values);
  double product = 1;
  for (double value : values) product *= value;
  if (reduction == ScatterReduction::prod) return product;
  const double sum = total(std::ssize(values), TERM(values[k]));
  return reduction == ScatterReduction::sum ? sum : sum / static_cast<double>(values.size());
}

OpRecord scatter_record(const std::string& form, ScatterReduction reduction, bool include_self) {
  const Tensor index = i64({0, 1, 0, 1, 2, 1, 0, 0, 2, 2, 1, 1, 0, 2}, {edges, 2});  // nothing goes to node 3
  return {"scatter_reduce " + form,
          {noise({nodes, 2}), index, noise({edges, 2})},
          OP(scatter_reduce(x[0], 0, x[1], x[2], reduction, {include_self})),
          {nodes, 2},
          ORACLE(reduced(arrivals(x, i, include_self), reduction))};
}

std::vector<double> distinct(const Values& x) {
  std::set<double> values;
  for (int64_t k = 0; k < edges; ++k) values.insert(x[{k}]);
  return {values.begin(), values.end()};
}

/// Between row i[1] of x[0] and row i[2] of x[1].
double distance(const All& x, const Shape& i, double p) {
  return std::pow(total(5, TERM(std::pow(std::abs(x[0][{i[0], i[1], k}] - x[1][{i[2], k}]), p))), 1 / p);
}

}  // namespace

// clang-format off
std::vector<OpRecord> index_records() {
  const Tensor ids = i64({4, 0, 4, 1, 0, 4, 6});
  const Inputs rows{noise({batch, 2, 5}), noise({wide, 5})};
  return {
      scatter_record("by sum", ScatterReduction::sum, false),
      scatter_record("by product", ScatterReduction::prod, true),
      scatter_record("by mean", ScatterReduction::mean, false),
      scatter_record("by mean with itself", ScatterReduction::mean, true),
      scatter_record("by maximum", ScatterReduction::amax, false),
      scatter_record("by minimum", ScatterReduction::amin, true),
      {"segment_softmax", {noise({edges, 2}), ids}, OP(segment_softmax(x[0], x[1], x[0].size(0) + 1)), {edges, 2},
       ORACLE(std::exp(x[0][i]) / total(edges, TERM((x[1][{k}] == x[1][{i[0]}] ? std::exp(x[0][{k, i[1]}]) : 0))))},

      {"searchsorted", {sort(noise({wide})).values, noise({batch, 4})}, OP(searchsorted(x[0], x[1])), {batch, 4},
       ORACLE(total(wide, TERM(x[0][{k}] < x[1][i])))},
      {"searchsorted from the right", {i64({1, 1, 2, 5, 0, 3, 3, 3}, {2, 4}), i64({1, 5, 0, 3, 2, 0}, {2, 3})},
       OP(searchsorted(x[0], x[1], {.right = true})), {2, 3}, ORACLE(total(4, TERM((x[0][{i[0], k}] <= x[1][i]))))},
      {"unique", {ids}, OP(unique(x[0]).values), {4}, ORACLE(distinct(x[0])[i[0]])},
      {"unique inverse", {ids}, OP(unique(x[0]).inverse), {edges}, ORACLE(total(4, TERM(distinct(x[0])[k] < x[0][i])))},
      {"unique counts", {ids}, OP(unique(x[0]).counts), {4}, ORACLE(total(edges, TERM(x[0][{k}] == distinct(x[0])[i[0]])))},
      {"bincount", {ids}, OP(bincount(x[0])), {7}, ORACLE(total(edges, TERM(x[0].id({k}) == i[0])))},
      {"bincount with weights", {ids, noise({edges})}, OP(bincount(x[0], {.weights = x[1], .minlength = 9})), {9},
       ORACLE(total(edges, TERM((x[0].id({k}) == i[0] ? x[1][{k}] : 0))))},

      {"cdist", rows, OP(cdist(x[0], x[1])), {batch, 2, wide}, ORACLE(distance(x, i, 2))},
      {"cdist by city blocks", rows, OP(cdist(x[0], x[1], 1)), {batch, 2, wide}, ORACLE(distance(x, i, 1))},
  };
}
// clang-format on
