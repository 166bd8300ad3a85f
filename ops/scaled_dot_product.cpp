#include <reel/core/creation.h>
#include <reel/core/internal/modes.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/attention.h>
#include <reel/ops/cpu/attention.h>
#include <reel/ops/cpu/dropout.h>
#include <reel/ops/internal/attention_checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/matmul.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>
#include <reel/ops/softmax.h>

#include <algorithm>
#include <cmath>

namespace reel {
namespace {

using kernels::AttentionInputs;
using kernels::AttentionPlan;
using kernels::Span;

constexpr auto scaled_dot_product_name = "scaled_dot_product_attention";

Tensor reference_scaled_dot_product(const AttentionInputs& x, const AttentionPlan& plan) {
  const Tensor kept =
      kernels::dropout(ones(plan.weights, x.query.type()), {plan.key, 1 - plan.dropout}, plan.kept_scale()).y;
  std::vector<Tensor> contexts;
  for (int64_t i = 0; i < std::ssize(plan.queries); ++i) {
    const Span queries = plan.queries[i];
    const Span keys = plan.keys[i];
    const auto rows = [](const Tensor& all, Span span) { return slice(all, -2, span.first, span.first + span.size); };
    // This sequence's part of a tensor that broadcasts to the weights.
    const auto own = [&](Tensor all) {
      all = expand(all, plan.weights);
      const Tensor padded = all.dim() > x.query.dim() ? select(all, 0, i) : all;
      return slice(slice(padded, -2, 0, queries.size), -1, 0, keys.size);
    };
    Tensor scores = plan.scale * matmul(rows(x.query, queries), transpose(rows(x.keys, keys), -2, -1));
    if (x.bias.defined()) scores = scores + own(x.bias);
    Tensor allowed = ones({queries.size, keys.size}, DType::boolean);
    if (plan.causal) allowed = tril(allowed, keys.size - queries.size);
    if (x.mask.defined()) allowed = allowed & own(x.mask);
    contexts.push_back(matmul(softmax(scores, -1, allowed) * own(kept), rows(x.values, keys)));
  }
  return cat(contexts, -2);
}

/// The sequences that `lengths` cut the rows of `x` into.
std::vector<Span> spans_of(const char* role, const Tensor& lengths, const Tensor& x) {
  check_dtype(scaled_dot_product_name, role, lengths, DType::i64);
  std::vector<Span> spans;
  int64_t first = 0;
  for (int64_t length : lengths.to_vector<int64_t>()) {
    if (length < 0 || length > x.size(-2) - first) break;
    spans.push_back({first, length});
    first += length;
  }
  if (lengths.shape() != Shape{std::ssize(spans)} || first != x.size(-2)) {
    throw Error("{}: {} must be a list that adds up to the {} rows of shape {}", scaled_dot_product_name, role,
                x.size(-2), x.shape());
  }
  return spans;
}

int64_t longest_span(const std::vector<Span>& spans) { return std::ranges::max(spans, {}, &Span::size).size; }

AttentionPlan plan_attention(const Tensor& query, const Tensor& keys, const ScaledDotProductOptions& options) {
  AttentionPlan plan{.queries = {{0, query.size(-2)}},
                     .keys = {{0, keys.size(-2)}},
                     .weights = query.shape(),
                     .causal = options.causal,
                     .scale = options.scale.value_or(1 / std::sqrt(std::max<int64_t>(query.size(-1), 1)))};
  if (options.query_lengths.defined() || options.key_lengths.defined()) {
    const auto queries = spans_of("query_lengths", options.query_lengths, query);
    const auto positions = spans_of("key_lengths", options.key_lengths, keys);
    check_shape(scaled_dot_product_name, "key_lengths", options.key_lengths, options.query_lengths.shape());
    if (!queries.empty()) {  // otherwise the one empty sequence stays
      plan.queries = queries;
      plan.keys = positions;
    }
    plan.weights.insert(0, std::ssize(plan.queries));
  }
  plan.weights[plan.weights.size() - 2] = longest_span(plan.queries);
  plan.weights[plan.weights.size() - 1] = longest_span(plan.keys);
  check_probability(scaled_dot_product_name, "dropout", options.dropout);
  if (Generator* generator = detail::mode().generator; generator && options.dropout > 0) {
    plan.dropout = options.dropout;
    plan.key = (*generator)();
  }
  return plan;
}

/// Gives the query a dimension for the heads of a group, along which the keys and values are broadcast.
Tensor attend_in_groups(const Tensor& query, const Tensor& keys, const Tensor& values,
                        ScaledDotProductOptions options) {
  constexpr int64_t head_dim = -3;
  if (query.dim() < 3 || keys.dim() != query.dim() || values.dim() != query.dim() || keys.size(head_dim) == 0 ||
      query.size(head_dim) % keys.size(head_dim) != 0) {
    throw Error(
        "{}: with enable_gqa, the heads of the query {} must be a multiple of those of the keys {} and values {}",
        scaled_dot_product_name, query.shape(), keys.shape(), values.shape());
  }
  const int64_t group = query.size(head_dim) / keys.size(head_dim);
  const auto in_groups = [&](const Tensor& x) {
    if (!x.defined() || x.dim() < 3) return x;
    if (x.size(head_dim) == 1) return unsqueeze(x, head_dim);
    Shape shape = resized(x.shape(), x.dim() + head_dim, keys.size(head_dim));
    shape.insert(x.dim() + head_dim + 1, group);
    return reshape(x, shape);
  };
  const auto for_each_head = [&](const Tensor& x) {
    const Tensor once = unsqueeze(x, head_dim);
    return expand(once, resized(once.shape(), once.dim() + head_dim, group));
  };
  options.mask = in_groups(options.mask);
  options.bias = in_groups(options.bias);
  options.enable_gqa = false;

  // With one query for each head, as in generation, a group's are the rows of one matrix, and read its keys once.
  if (query.size(-2) == 1 && !options.query_lengths.defined() && !options.key_lengths.defined()) {
    const auto as_rows = [](const Tensor& x) { return x.defined() && x.dim() > 3 ? squeeze(x, -2) : x; };
    options.mask = as_rows(options.mask);
    options.bias = as_rows(options.bias);
    options.causal = false;
    const Tensor rows = reshape(query, resized(resized(query.shape(), head_dim, keys.size(head_dim)), -2, group));
    return reshape(scaled_dot_product_attention(rows, keys, values, options),
                   resized(query.shape(), -1, values.size(-1)));
  }
  const Tensor context =
      scaled_dot_product_attention(in_groups(query), for_each_head(keys), for_each_head(values), options);
  return flatten(context, head_dim - 1, head_dim);
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& keys, const Tensor& values,
                                    const ScaledDotProductOptions& options) {
  const OpCall call(query, keys, values, options.bias);
  if (options.enable_gqa) return attend_in_groups(query, keys, values, options);
  check_attention(scaled_dot_product_name, query, keys, values);
  const AttentionPlan plan = plan_attention(query, keys, options);
  const Tensor& mask = options.mask;
  const Tensor& bias = options.bias;
  check_mask(scaled_dot_product_name, mask, plan.weights);
  check_floats(scaled_dot_product_name, {query, bias});
  if (bias.defined()) check_broadcasts_to(scaled_dot_product_name, bias.shape(), plan.weights);
  const AttentionInputs inputs{query, keys, values, mask, bias};
  if (query.numel() == 0 || values.numel() == 0) return reference_scaled_dot_product(inputs, plan);

  const Profiled profiled(scaled_dot_product_name);
  const auto derivative = [plan](Backward& b, const auto&... saved) {
    if (b.recording()) return b.delegate({reference_scaled_dot_product({saved...}, plan)});
    const auto d = kernels::attend_gradient({saved...}, plan, b.grad(), b.needs(3) ? b.accumulator(3) : Tensor());
    b.add(0, d.query);
    b.add(1, d.keys);
    b.add(2, d.values);
  };
  Tensor context = record(scaled_dot_product_name, {query, keys, values, bias}, kernels::attend(inputs, plan),
                          saving(query, keys, values, mask, bias), derivative);
  return options.dropout > 0 ? detail::in_evaluation("attention's dropout", std::move(context)) : std::move(context);
}

}  // namespace reel
