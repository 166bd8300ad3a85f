#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/cpu/topk.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/shape.h>
#include <reel/ops/softmax.h>

namespace reel {
namespace {

void check_indices(const char* op, const char* role, const Tensor& index, int64_t bound) {
  check_dtype(op, role, index, DType::i64);
  if (const auto bad = kernels::first_out_of_range(index, bound)) {
    throw Error("{}: {} {} is out of range for a size of {}", op, role, *bad, bound);
  }
}

/// Returns `dim` resolved.
int64_t check_slices(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  dim = resolve_dim(op, dim, x.shape());
  check_indices(op, "index", index, x.shape()[dim]);
  if (index.dim() != 1) throw Error("{}: index must have one dimension, not shape {}", op, index.shape());
  return dim;
}

Tensor take(const char* name, const Tensor& x, int64_t dim, const Tensor& index) {
  const Profiled profiled(name);
  return record(name, {x}, kernels::index_select(x, dim, index), saving(index),
                [dim](Backward& b, const Tensor& index) {
                  if (b.recording())
                    return b.add(0, index_add(zeros(b.shape(0), b.grad().type()), dim, index, b.grad()));
                  kernels::index_add(b.accumulator(0), dim, index, b.grad());
                });
}

/// Returns `dim` resolved.
int64_t check_count(const char* op, const Tensor& x, int64_t k, int64_t dim) {
  dim = resolve_dim(op, dim, x.shape());
  if (k < 0 || k > x.shape()[dim]) {
    throw Error("{}: cannot take {} along dimension {} of shape {}", op, k, dim, x.shape());
  }
  return dim;
}

Tensor top_indices(const char* op, const Tensor& x, int64_t k, int64_t dim) {
  dim = check_count(op, x, k, dim);
  const Profiled profiled(op);
  return view::transposed(kernels::top_indices(view::transposed(x, dim, x.dim() - 1), k), dim, x.dim() - 1);
}

}  // namespace

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  return take("index_select", x, check_slices("index_select", x, dim, index), index);
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  dim = check_slices("index_add", x, dim, index);
  check_floats("index_add", {x, source});
  check_shape("index_add", "source", source, resized(x.shape(), dim, index.numel()));
  const Profiled profiled("index_add");
  const Tensor y = kernels::clone(x);
  kernels::index_add(y, dim, index, source);
  return record("index_add", {x, source}, y, saving(index), [dim](Backward& b, const Tensor& index) {
    b.add(0, b.grad());
    if (b.needs(1)) b.add(1, index_select(b.grad(), dim, index));
  });
}

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  dim = resolve_dim("gather", dim, x.shape());
  check_indices("gather", "index", index, x.shape()[dim]);
  const Shape strides = contiguous_strides(x.shape());
  Tensor offsets = index * strides[dim];  // into the flattened x
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (index.dim() != x.dim() || (d != dim && index.shape()[d] > x.shape()[d])) {
      throw Error("gather: an index of shape {} does not fit shape {} along dimension {}", index.shape(), x.shape(),
                  dim);
    }
    if (d == dim) continue;
    Tensor along = arange(index.shape()[d]) * strides[d];
    while (along.dim() < x.dim() - d) along = unsqueeze(along, -1);
    offsets += along;
  }
  return reshape(take("gather", flatten(x), 0, flatten(offsets)), index.shape());
}

Tensor embedding(const Tensor& ids, const Tensor& weight) {
  if (weight.dim() != 2) throw Error("embedding: the weight must be [count, size], not {}", weight.shape());
  check_indices("embedding", "id", ids, weight.size(0));
  Shape shape = ids.shape();
  shape.push_back(weight.size(1));
  return reshape(take("embedding", weight, 0, flatten(ids)), shape);
}

TopK topk(const Tensor& x, int64_t k, int64_t dim) {
  const Tensor indices = top_indices("topk", x, k, dim);
  return {gather(x, dim, indices), indices};
}

TopK topk_log_softmax(const Tensor& x, int64_t k) {
  constexpr auto op = "topk_log_softmax";
  check_floats(op, {x});
  check_count(op, x, k, -1);
  if (detail::is_recorded({x})) return topk(log_softmax(x, -1), k);  // backward needs all the probabilities
  const Profiled profiled(op);
  const auto [values, indices] = kernels::top_log_softmax(x, k);
  return {values, indices};
}

Tensor argmax(const Tensor& x, int64_t dim, bool keepdim) {
  const Tensor indices = top_indices("argmax", x, 1, dim);
  return keepdim ? indices : squeeze(indices, dim);
}

}  // namespace reel
