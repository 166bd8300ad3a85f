#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/cpu/sort.h>
#include <reel/ops/cpu/topk.h>
#include <reel/ops/cumulative.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>
#include <reel/ops/softmax.h>
#include <reel/ops/sort.h>

#include <cmath>

namespace reel {
namespace {

/// Returns `dim` resolved.
int64_t check_count(const char* op, const Tensor& x, int64_t k, int64_t dim) {
  dim = resolve_dim(op, dim, x.shape());
  if (k < 0 || k > x.shape()[dim]) {
    throw Error("{}: cannot take {} along dimension {} of shape {}", op, k, dim, x.shape());
  }
  return dim;
}

/// Applies a kernel for the last dimension along `dim`.
template <class OfRows>
Tensor indices_along(const char* op, const Tensor& x, int64_t dim, const OfRows& of_rows) {
  const Profiled profiled(op);
  return view::transposed(of_rows(view::transposed(x, dim, x.dim() - 1)), dim, x.dim() - 1);
}

Tensor top_indices(const char* op, const Tensor& x, int64_t k, int64_t dim) {
  return indices_along(op, x, check_count(op, x, k, dim),
                       [k](const Tensor& rows) { return kernels::top_indices(rows, k); });
}

/// Reverses the order of the numbers. A NaN stays the greatest.
Tensor order_reversed(const Tensor& x) {
  return is_floating(x.dtype()) ? -detach(x) : -1 - x;  // the least i64 has no negative
}

}  // namespace

Ranked sort(const Tensor& x, int64_t dim, bool descending) {
  const OpCall call(x);
  const Tensor indices = argsort(x, dim, descending);
  return {gather(x, dim, indices), indices};
}

Tensor argsort(const Tensor& x, int64_t dim, bool descending) {
  const OpCall call(x);
  return indices_along("sort", x, resolve_dim("sort", dim, x.shape()),
                       [=](const Tensor& rows) { return kernels::sorted_indices(rows, descending); });
}

Ranked topk(const Tensor& x, int64_t k, int64_t dim, bool largest) {
  const OpCall call(x);
  constexpr int64_t least_elements_for_each_kept = 32;  // with fewer, a heap costs more than a sort
  dim = check_count("topk", x, k, dim);
  const bool has_nan = !largest && is_floating(x.dtype()) && std::isnan(sum(detach(x)).item<double>());
  const bool by_heap = !has_nan && (k == 1 || k * least_elements_for_each_kept <= x.size(dim));
  const Tensor indices = by_heap ? top_indices("topk", largest ? x : order_reversed(x), k, dim)
                                 : contiguous(slice(argsort(x, dim, largest), dim, 0, k));
  return {gather(x, dim, indices), indices};
}

Ranked topk_log_softmax(const Tensor& x, int64_t k) {
  const OpCall call(x);
  constexpr auto op = "topk_log_softmax";
  check_floats(op, {x});
  check_count(op, x, k, -1);
  // Backward needs all the probabilities, and in a short row they cost less than the kernel's start.
  constexpr int64_t shortest_row = 32;
  if (detail::is_recorded({x}) || x.size(-1) < shortest_row) return topk(log_softmax(x, -1), k);
  const Profiled profiled(op);
  auto [values, indices] = kernels::top_log_softmax(x, k);
  detail::observe(op, {x}, {&values, 1});
  return {values, indices};
}

Tensor argmax(const Tensor& x, int64_t dim, bool keepdim) {
  const OpCall call(x);
  const Tensor indices = top_indices("argmax", x, 1, dim);
  return keepdim ? indices : squeeze(indices, dim);
}

Tensor argmin(const Tensor& x, int64_t dim, bool keepdim) {
  const OpCall call(x);
  const Tensor indices = top_indices("argmin", order_reversed(x), 1, dim);
  return keepdim ? indices : squeeze(indices, dim);
}

Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchsortedOptions& options) {
  const OpCall call(sorted, values);
  constexpr auto op = "searchsorted";
  const auto leading = [](const Tensor& x) { return sizes_between(x.shape(), 0, std::max<int64_t>(x.dim() - 1, 0)); };
  if (sorted.dim() == 0 || (sorted.dim() > 1 && leading(sorted) != leading(values))) {
    throw Error("{}: rows [..., n] need values [..., count], but got {} and {}", op, sorted.shape(), values.shape());
  }
  if (is_floating(sorted.dtype()) && is_floating(values.dtype())) check_floats(op, {sorted, values});
  const bool has_floats = is_floating(sorted.dtype()) || is_floating(values.dtype());
  const DType exact = has_floats ? DType::f64 : DType::i64;
  const DType dtype = is_floating(sorted.dtype()) && sorted.dtype() == values.dtype() ? sorted.dtype() : exact;
  const Profiled profiled(op);
  const int64_t rows = leading(sorted).numel();
  const int64_t count = sorted.dim() == 1 ? values.numel() : values.size(-1);
  const Tensor found =
      kernels::search_sorted(view::reshaped(kernels::dense(sorted, dtype), {rows, sorted.size(-1)}),
                             view::reshaped(kernels::dense(values, dtype), {rows, count}), options.right);
  return view::reshaped(found, values.shape());
}

Unique unique(const Tensor& x) {
  const OpCall call(x);
  const auto [sorted, order] = sort(flatten(x));
  const Tensor differs = slice(sorted, 0, 1) != slice(sorted, 0, 0, -1);
  const Tensor is_first = cat({ones({std::min<int64_t>(x.numel(), 1)}, DType::boolean), differs});
  const Tensor numbers = cumsum(is_first, 0) - 1;
  return {masked_select(sorted, is_first), reshape(scatter(order, 0, order, numbers), x.shape()), bincount(numbers)};
}

Tensor bincount(const Tensor& ids, const BincountOptions& options) {
  const OpCall call(ids, options.weights);
  constexpr auto op = "bincount";
  check_dtype(op, "the ids", ids, DType::i64);
  if (ids.dim() != 1) throw Error("{}: the ids must have one dimension, not shape {}", op, ids.shape());
  if (options.minlength < 0) throw Error("{}: minlength must be at least 0, not {}", op, options.minlength);
  const uint64_t greatest = kernels::greatest_unsigned(ids);
  if (greatest >= INT64_MAX) throw Error("{}: id {} is out of range", op, static_cast<int64_t>(greatest));
  const int64_t size = std::max(options.minlength, ids.numel() == 0 ? 0 : static_cast<int64_t>(greatest) + 1);
  if (!options.weights.defined()) return kernels::count_ids(ids, size);
  check_floats(op, {options.weights});
  check_shape(op, "the weights", options.weights, ids.shape());
  return scatter_add(zeros({size}, options.weights.type()), 0, ids, options.weights);
}

}  // namespace reel
