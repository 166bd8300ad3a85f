#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/internal/reduction.h>

#include <algorithm>
#include <cmath>

namespace reel {
namespace {

using kernels::Reducer;

/// In elements. A larger tensor in a layout that the kernel cannot read is reduced in pieces, and not copied whole.
constexpr int64_t largest_copy = 1 << 18;

/// Up to this many elements, a copy costs less than any way around it.
constexpr int64_t largest_free_copy = 1 << 11;

/// A tensor's dimensions in the kernel's 3 groups, [outer, n, inner], of which n is reduced. Reshaping `permuted` to
/// `sizes` copies it unless it is contiguous.
struct GroupedDims {
  Tensor permuted;
  Shape sizes{1, 1, 1};

  GroupedDims(const Tensor& x, DimSet reduced) {
    std::array<Shape, 3> groups;  // kept dimensions before the first reduced one, reduced ones, other kept ones
    for (int64_t d = 0; d < x.dim(); ++d) {
      const int kept_group = groups[1].empty() ? 0 : 2;
      const int group = reduced[d] ? 1 : kept_group;
      groups[group].push_back(d);
      sizes[group] *= x.shape()[d];
    }
    Shape order;
    for (const Shape& group : groups) {
      for (int64_t d : group) order.push_back(d);
    }
    permuted = view::permuted(x, order);
  }
};

/// The dtype of partial results.
DType accumulator_dtype(DType dtype) { return is_floating(dtype) ? DType::f64 : DType::i64; }

/// Along a dimension of stride 0, one slice stands for all.
Tensor reduce_expanded(Reducer op, const Tensor& x, DimSet reduced, int64_t dim, DType dtype) {
  const int64_t repeats = x.shape()[dim];
  Tensor y = reduce_dims(op, view::sliced(x, dim, 0, 1), reduced, accumulator_dtype(dtype));
  if (reduced[dim] && op == Reducer::norm) kernels::scale(y, std::sqrt(repeats), y);
  if (reduced[dim] && (op == Reducer::sum || op == Reducer::sum_of_sizes || op == Reducer::count)) {
    y = kernels::binary(kernels::Binary::multiply, y, full({}, repeats, y.type()), y.shape());
  }
  return kernels::clone(view::expanded(y, reduced_shape(x.shape(), reduced, true)), dtype);
}

/// Cuts `x` in two along `dim`.
Tensor reduce_by_halves(Reducer op, const Tensor& x, DimSet reduced, int64_t dim, DType dtype) {
  const int64_t size = x.shape()[dim];
  const Shape shape = reduced_shape(x.shape(), reduced, true);
  const Tensor both = reduced[dim] ? empty(resized(shape, dim, 2), accumulator_dtype(dtype)) : empty(shape, dtype);
  for (int64_t half : {0, 1}) {
    const int64_t first = half * (size / 2);
    const int64_t count = half == 0 ? size / 2 : size - first;
    const Tensor part = reduce_dims(op, view::sliced(x, dim, first, count), reduced, both.dtype());
    if (reduced[dim] && op == Reducer::mean) {
      kernels::scale(part, static_cast<double>(count) / static_cast<double>(size), part);
    }
    kernels::copy(part, reduced[dim] ? view::sliced(both, dim, half, 1) : view::sliced(both, dim, first, count));
  }
  if (!reduced[dim]) return both;
  const bool halves_add_up = op == Reducer::mean || op == Reducer::count;
  return reduce_dims(halves_add_up ? Reducer::sum : op, both, DimSet().set(dim), dtype);
}

/// The reduced dimensions of a contiguous `x` lie apart. The largest goes first, with those that adjoin it.
Tensor reduce_in_stages(Reducer op, const Tensor& x, DimSet reduced, DType dtype) {
  DimSet largest;
  DimSet adjoining;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (!reduced[d] && x.shape()[d] > 1) adjoining.reset();
    adjoining[d] = reduced[d];
    if (count_of(x.shape(), adjoining) >= count_of(x.shape(), largest)) largest = adjoining;
  }
  const Tensor partial = reduce_dims(op, x, largest, accumulator_dtype(dtype));
  return reduce_dims(op == Reducer::count ? Reducer::sum : op, partial, reduced, dtype);
}

/// For a tensor that is contiguous once its dimensions are in `order`.
Tensor reduce_permuted(Reducer op, const Tensor& x, DimSet reduced, const Shape& order, DType dtype) {
  DimSet moved;
  Shape inverse = order;
  for (int64_t d = 0; d < order.size(); ++d) {
    moved[d] = reduced[order[d]];
    inverse[order[d]] = d;
  }
  return kernels::dense(view::permuted(reduce_dims(op, view::permuted(x, order), moved, dtype), inverse));
}

}  // namespace

Tensor reduce_dims(Reducer op, const Tensor& x, DimSet reduced, DType dtype) {
  const GroupedDims grouped(x, reduced);
  const auto by_kernel = [&] {
    const Tensor y = kernels::reduce(op, view::reshaped(grouped.permuted, grouped.sizes), dtype);
    return view::reshaped(y, reduced_shape(x.shape(), reduced, true));
  };
  if (x.numel() <= largest_free_copy || grouped.permuted.is_contiguous()) return by_kernel();
  if (x.is_contiguous()) return reduce_in_stages(op, x, reduced, dtype);
  const Shape order = view::memory_order(x);
  if (view::permuted(x, order).is_contiguous()) return reduce_permuted(op, x, reduced, order, dtype);

  int64_t widest = -1;  // the dimension whose halves lie furthest apart
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (x.shape()[d] == 1) continue;
    if (x.strides()[d] == 0 && op != Reducer::product) return reduce_expanded(op, x, reduced, d, dtype);
    if (widest < 0 || x.strides()[d] > x.strides()[widest]) widest = d;
  }
  return x.numel() <= largest_copy ? by_kernel() : reduce_by_halves(op, x, reduced, widest, dtype);
}

}  // namespace reel
