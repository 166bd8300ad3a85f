#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/internal/views.h>
#include <reel/ops/shape.h>

#include <algorithm>

namespace reel {
namespace {

Tensor record_reshape(const Tensor& x, const Tensor& y) {
  return record("reshape", {x}, y, saving(), [](Backward& b) { b.add(0, reshape(b.grad(), b.shape(0))); });
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  const OpCall call(x);
  Shape sizes = shape;
  if (const int64_t open = std::find(shape.begin(), shape.end(), -1) - shape.begin(); open < shape.size()) {
    const int64_t known = checked_numel(resized(shape, open, 1));
    if (known == 0) throw Error("reshape: the -1 in {} could be any size", shape);
    sizes[open] = x.numel() / known;
  }
  if (checked_numel(sizes) != x.numel()) throw Error("reshape: shape {} does not fit {}", x.shape(), shape);
  if (sizes == x.shape()) return unchanged("reshape", x);
  const Profiled profiled("reshape");

  // Splitting the last dimension in two is a view in any layout.
  const int64_t last = x.dim() - 1;
  if (last >= 0 && sizes.size() == last + 2 && std::equal(sizes.begin(), sizes.begin() + last, x.shape().begin())) {
    Shape strides = x.strides();
    strides.insert(last, strides[last] * sizes[last + 1]);
    return record_reshape(x, view::strided(x, sizes, strides));
  }
  return record_reshape(x, view::reshaped(x, sizes));
}

Tensor flatten(const Tensor& x, int64_t first, int64_t last) {
  const OpCall call(x);
  Shape shape = x.dim() == 0 ? Shape{1} : x.shape();
  first = resolve_dim("flatten", first, shape);
  last = resolve_dim("flatten", last, shape);
  if (first > last) throw Error("flatten: dimension {} comes after dimension {}", first, last);
  for (int64_t d = last; d > first; --d) {
    shape[first] *= shape[d];
    shape.erase(d);
  }
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x, int64_t dim) {
  const OpCall call(x);
  Shape shape = x.shape();
  Shape strides = x.strides();
  dim = resolve_dim("squeeze", dim, shape);
  if (shape[dim] != 1) throw Error("squeeze: dimension {} of shape {} is not 1", dim, shape);
  shape.erase(dim);
  strides.erase(dim);
  return record("squeeze", {x}, view::strided(x, shape, strides), saving(),
                [dim](Backward& b) { b.add(0, unsqueeze(b.grad(), dim)); });
}

Tensor unsqueeze(const Tensor& x, int64_t dim) {
  const OpCall call(x);
  Shape shape = x.shape();
  Shape strides = x.strides();
  dim = resolve_dim("unsqueeze", dim, shape, 1);
  strides.insert(dim, dim == x.dim() ? 1 : shape[dim] * strides[dim]);
  shape.insert(dim, 1);
  return record("unsqueeze", {x}, view::strided(x, shape, strides), saving(),
                [dim](Backward& b) { b.add(0, squeeze(b.grad(), dim)); });
}

Tensor transpose(const Tensor& x, int64_t a, int64_t b) {
  const OpCall call(x);
  const int64_t i = resolve_dim("transpose", a, x.shape());
  const int64_t j = resolve_dim("transpose", b, x.shape());
  Tensor y = record("transpose", {x}, view::transposed(x, i, j), saving(),
                    [i, j](Backward& b) { b.add(0, transpose(b.grad(), i, j)); });
  const bool swaps_last_two = i + j == (x.dim() - 1) + (x.dim() - 2);
  if (swaps_last_two) note_view(y, true);
  return y;
}

Tensor permute(const Tensor& x, const Shape& order) {
  const OpCall call(x);
  Shape resolved;
  Shape inverse = x.shape();
  for (int64_t given : order) {
    const int64_t dim = resolve_dim("permute", given, x.shape());
    if (std::find(resolved.begin(), resolved.end(), dim) != resolved.end()) break;
    inverse[dim] = resolved.size();
    resolved.push_back(dim);
  }
  if (resolved.size() != x.dim() || order.size() != x.dim()) {
    throw Error("permute: {} does not name each dimension of shape {} once", order, x.shape());
  }
  return record("permute", {x}, view::permuted(x, resolved), saving(),
                [inverse](Backward& b) { b.add(0, permute(b.grad(), inverse)); });
}

Tensor expand(const Tensor& x, const Shape& shape) {
  const OpCall call(x);
  Shape sizes = shape;
  for (int64_t back = 1; back <= std::min(x.dim(), shape.size()); ++back) {
    if (shape[shape.size() - back] == -1) sizes[shape.size() - back] = x.shape()[x.dim() - back];
  }
  if (sizes == x.shape()) return unchanged("expand", x);
  check_broadcasts_to("expand", x.shape(), sizes);
  checked_numel(sizes);
  return record("expand", {x}, view::expanded(x, sizes), saving(),
                [](Backward& b) { b.add(0, sum_to(b.grad(), b.shape(0))); });
}

Tensor clone(const Tensor& x) {
  const OpCall call(x);
  const Profiled profiled("clone");
  return record("clone", {x}, kernels::clone(x), saving(), [](Backward& b) { b.add(0, b.grad()); });
}

Tensor contiguous(const Tensor& x) {
  const OpCall call(x);
  return x.is_contiguous() ? unchanged("contiguous", x) : clone(x);
}

Tensor cast(const Tensor& x, DType dtype) {
  const OpCall call(x);
  if (x.dtype() == dtype) return unchanged("cast", x);
  const Profiled profiled("cast");
  const Tensor y = kernels::empty_beside(x.shape(), {dtype, x.device()}, {x});
  kernels::copy(x, y);
  return record("cast", {x}, y, saving(), [from = x.dtype()](Backward& b) { b.add(0, cast(b.grad(), from)); });
}

}  // namespace reel
