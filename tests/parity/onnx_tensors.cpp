#include <algorithm>
#include <numeric>

#include "onnx.h"

namespace {

/// Reel refuses a negative index, which ONNX counts from the end.
Tensor from_start(const Tensor& index, int64_t size) { return where(index < 0, index + size, index); }

int64_t axis_of(const Node& n, int64_t fallback, int64_t added = 0) {
  const int64_t axis = n.integer("axis", fallback);
  return axis < 0 ? axis + n[0].dim() + added : axis;
}

template <class Reduce>
auto reduction(Reduce reduce) {
  return [=](const Node& n) -> Outputs {
    const Ids axes = n.list("axes", n.ids(1));
    if (axes.empty() && n.integer("noop_with_empty_axes", 0) == 1) return {n[0]};
    return {reduce(n[0], Dims(axes), n.integer("keepdims", 1) == 1)};
  };
}

auto arg(Tensor (*find)(const Tensor&, int64_t, bool)) {
  return [=](const Node& n) -> Outputs {
    const int64_t axis = axis_of(n, 0);
    const bool keep = n.integer("keepdims", 1) == 1;
    if (n.integer("select_last_index", 0) == 0) return {find(n[0], axis, keep)};
    return {n[0].size(axis) - 1 - find(flip(n[0], axis), axis, keep)};
  };
}

auto fold(Tensor (*join)(const Operand&, const Operand&)) {
  return [=](const Node& n) -> Outputs {
    const Outputs all = n.all();
    return {std::accumulate(all.begin() + 1, all.end(), all[0], join)};
  };
}

Outputs reshaped(const Node& n) {
  Ids shape = n.ids(1);
  for (int64_t d = 0; d < std::ssize(shape); ++d) {
    if (shape[d] == 0 && n.integer("allowzero", 0) == 0) shape[d] = n[0].size(d);
  }
  return {reshape(n[0], shape)};
}

Outputs flattened(const Node& n) {
  const Shape shape = n[0].shape();
  return {reshape(n[0], {Shape(shape.begin(), shape.begin() + axis_of(n, 1)).numel(), -1})};
}

Outputs unsqueezed(const Node& n) {
  Ids axes = n.list("axes", n.ids(1));
  std::ranges::sort(axes);
  return {std::accumulate(axes.begin(), axes.end(), n[0], unsqueeze)};
}

Outputs transposed(const Node& n) {
  return {permute(n[0], n.list("perm", arange(n[0].dim() - 1, -1, -1).to_vector<int64_t>()))};
}

Outputs sliced(const Node& n) {
  Tensor y = n[0];
  for (size_t k = 0; k < n.ids(1).size(); ++k) {
    const int64_t step = n[4].defined() ? n.ids(4)[k] : 1;
    if (step < 0) throw Skip{"a negative step, which slice refuses as PyTorch does"};
    y = slice(y, n[3].defined() ? n.ids(3)[k] : static_cast<int64_t>(k), n.ids(1)[k], n.ids(2)[k], step);
  }
  return {y};
}

Outputs padded(const Node& n) {
  const Ids pads = n.ids(1);
  Ids widths;
  for (int64_t d = n[0].dim(); d-- > 0;) widths.insert(widths.end(), {pads[d], pads[d + n[0].dim()]});
  const std::map<std::string, Padding> modes{
      {"constant", Padding::constant}, {"reflect", Padding::reflect}, {"edge", Padding::replicate}};
  return {pad(n[0], widths, {modes.at(n.text("mode", "constant")), n[2].defined() ? n[2].item<double>() : 0})};
}

Outputs gathered(const Node& n) {
  const int64_t axis = axis_of(n, 0);
  Shape shape = n[0].shape();
  shape.erase(axis);
  for (int64_t d = 0; d < n[1].dim(); ++d) shape.insert(axis + d, n[1].size(d));
  return {reshape(index_select(n[0], axis, flatten(from_start(n[1], n[0].size(axis)))), shape)};
}

Outputs scattered(const Node& n) {
  const int64_t axis = axis_of(n, 0);
  const Tensor index = from_start(n[1], n[0].size(axis));
  const std::string reduction = n.text("reduction", "none");
  if (reduction == "mul") return {scatter_reduce(n[0], axis, index, n[2], ScatterReduction::prod)};
  return {(reduction == "add" ? scatter_add : scatter)(n[0], axis, index, n[2])};
}

/// With `fmod`, the result has the sign of the dividend.
Outputs modulo(const Node& n) {
  if (n.integer("fmod", 0) == 0) return {remainder(n[0], n[1])};
  const Tensor size = remainder(maximum(n[0], -n[0]), maximum(n[1], -n[1]));
  return {where(n[0] < 0, -size, size)};
}

Outputs determinants(const Node& n) {
  const auto [sign, logarithm] = linalg::slogdet(n[0]);
  return {sign * exp(logarithm)};
}

Outputs distinct(const Node& n) {
  if (n.attributes.contains("axis") || n.integer("sorted", 1) == 0) {
    throw Skip{"whole slices, or an order, that unique lacks"};
  }
  const auto [values, inverse, counts] = unique(n[0]);
  return {values, argmax(one_hot(inverse, values.numel()), 0), inverse, counts};
}

/// PyTorch's order of the channels is ONNX's CRD.
Outputs shuffled(const Node& n) {
  const int64_t factor = n.integer("blocksize", 1);
  const Tensor blocks_first = reshape(n[0], {n[0].size(0), factor * factor, -1, n[0].size(2), n[0].size(3)});
  return {pixel_shuffle(n.text("mode", "DCR") == "CRD" ? n[0] : flatten(transpose(blocks_first, 1, 2), 1, 2), factor)};
}

Outputs compressed(const Node& n) {
  if (!n.attributes.contains("axis")) {
    return {masked_select(flatten(n[0]), pad(n[1], {0, n[0].numel() - n[1].numel()}))};
  }
  return {index_select(n[0], axis_of(n, 0), flatten(nonzero(n[1])))};
}

Outputs one_hots(const Node& n) {
  const auto depth = n[1].item<int64_t>();
  const Tensor hot = one_hot(from_start(cast(n[0], DType::i64), depth), depth);
  Ids order = arange(n[0].dim()).to_vector<int64_t>();
  order.insert(order.begin() + axis_of(n, -1, 1), n[0].dim());
  return {where(permute(hot, order) == 1, select(n[2], 0, 1), select(n[2], 0, 0))};
}

Outputs running_sums(const Node& n) {
  const auto axis = n[1].item<int64_t>();
  const auto turned = [&](const Tensor& x) { return n.integer("reverse", 0) == 1 ? flip(x, axis) : x; };
  const Tensor sums = turned(cumsum(turned(n[0]), axis));
  return {n.integer("exclusive", 0) == 1 ? sums - n[0] : sums};
}

Outputs clipped(const Node& n) {
  const Tensor raised = n[1].defined() ? clamp_min(n[0], n[1]) : n[0];
  return {n[2].defined() ? clamp_max(raised, n[2]) : raised};
}

Outputs infinities(const Node& n) {
  return {isinf(n[0]) & where(n[0] > 0, n.integer("detect_positive", 1) == 1, n.integer("detect_negative", 1) == 1)};
}

Outputs top(const Node& n) {
  const auto [values, indices] = topk(n[0], n[1].item<int64_t>(), axis_of(n, -1), n.integer("largest", 1) == 1);
  return {values, indices};
}

Outputs triangle(const Node& n) {
  return {(n.integer("upper", 1) == 1 ? triu : tril)(n[0], n[1].defined() ? n[1].item<int64_t>() : 0)};
}

Outputs range(const Node& n) {
  if (is_floating(n[0].dtype())) throw Skip{"floats, where arange makes integers"};
  return {arange(n[0].item<int64_t>(), n[1].item<int64_t>(), n[2].item<int64_t>())};
}

}  // namespace

#define REDUCE(...) reduction([](const Tensor& x, const Dims& dims, bool keep) { return __VA_ARGS__; })

// clang-format off
Adapters tensor_adapters() {
  return {
      {"Add", ONE(n[0] + n[1])}, {"Sub", ONE(n[0] - n[1])}, {"Mul", ONE(n[0] * n[1])}, {"Div", ONE(n[0] / n[1])},
      {"Neg", ONE(-n[0])}, {"Reciprocal", ONE(1 / n[0])}, {"Pow", ONE(cast(pow(n[0], n[1]), n[0].dtype()))},
      {"Max", fold(maximum)}, {"Min", fold(minimum)}, {"Sum", fold(operator+)}, {"Mean", ONE(mean(stack(n.all()), 0))},
      {"Abs", ONE(abs(n[0]))}, {"Sqrt", ONE(sqrt(n[0]))}, {"Exp", ONE(exp(n[0]))}, {"Log", ONE(log(n[0]))},
      {"Sin", ONE(sin(n[0]))}, {"Cos", ONE(cos(n[0]))}, {"Erf", ONE(erf(n[0]))}, {"Sign", ONE(sign(n[0]))},
      {"Tan", ONE(tan(n[0]))}, {"Asin", ONE(asin(n[0]))}, {"Acos", ONE(acos(n[0]))}, {"Atan", ONE(atan(n[0]))},
      {"Mod", modulo}, {"Det", determinants}, {"Unique", distinct}, {"DepthToSpace", shuffled},
      {"Floor", ONE(floor(n[0]))}, {"Ceil", ONE(ceil(n[0]))}, {"Round", ONE(round(n[0]))}, {"Clip", clipped},

      {"Equal", ONE(n[0] == n[1])}, {"Less", ONE(n[0] < n[1])}, {"LessOrEqual", ONE(n[0] <= n[1])},
      {"Greater", ONE(n[0] > n[1])}, {"GreaterOrEqual", ONE(n[0] >= n[1])},
      {"And", ONE(n[0] & n[1])}, {"Or", ONE(n[0] | n[1])}, {"Xor", ONE(n[0] != n[1])}, {"Not", ONE(~n[0])},
      {"IsNaN", ONE(isnan(n[0]))}, {"IsInf", infinities}, {"Where", ONE(where(n[0], n[1], n[2]))}, {"Trilu", triangle},

      {"ReduceSum", reduction(sum)}, {"ReduceMean", reduction(mean)}, {"ReduceProd", reduction(prod)},
      {"ReduceMax", reduction(amax)}, {"ReduceMin", reduction(amin)}, {"ReduceL2", reduction(norm)},
      {"ReduceL1", REDUCE(vector_norm(x, 1, dims, keep))}, {"ReduceLogSumExp", reduction(logsumexp)},
      {"ReduceLogSum", REDUCE(log(sum(x, dims, keep)))}, {"ReduceSumSquare", REDUCE(sum(square(x), dims, keep))},
      {"ArgMax", arg(argmax)}, {"ArgMin", arg(argmin)}, {"TopK", top}, {"CumSum", running_sums},

      {"Identity", ONE(clone(n[0]))}, {"Reshape", reshaped}, {"Flatten", flattened}, {"Transpose", transposed},
      {"Squeeze", ONE(squeeze(n[0], n[1].item<int64_t>()))}, {"Unsqueeze", unsqueezed},
      {"Expand", ONE(expand(n[0], (n[0] + zeros(n.ids(1))).shape()))}, {"Tile", ONE(tile(n[0], n.ids(1)))},
      {"Cast", ONE(cast(n[0], n.integer("to", 0) == 1 ? DType::f32 : DType::f64))}, {"CastLike", ONE(cast(n[0], n[1].dtype()))},
      {"Concat", ONE(cat(n.all(), axis_of(n, 0)))}, {"Slice", sliced}, {"Pad", padded}, {"Range", range},
      {"Split", [](const Node& n) {
         return n[1].defined() ? split(n[0], n.ids(1), axis_of(n, 0)) : chunk(n[0], static_cast<int64_t>(n.outputs), axis_of(n, 0));
       }},

      {"Gather", gathered}, {"Scatter", scattered}, {"ScatterElements", scattered}, {"Compress", compressed},
      {"GatherElements", ONE(gather(n[0], axis_of(n, 0), from_start(n[1], n[0].size(axis_of(n, 0)))))},
      {"OneHot", one_hots}, {"NonZero", ONE(transpose(nonzero(n[0]), 0, 1))},
      {"MatMul", ONE(matmul(n[0], n[1]))}, {"Einsum", ONE(einsum(n.text("equation", ""), n.all()))},
  };
}
// clang-format on
