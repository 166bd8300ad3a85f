#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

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
  if (index.dim() > 1) throw Error("{}: index must have one dimension, not shape {}", op, index.shape());
  return dim;
}

Tensor take_slices(const char* name, const Tensor& x, int64_t dim, const Tensor& index) {
  const Profiled profiled(name);
  return record(name, {x}, kernels::index_select(x, dim, index), saving(index),
                [dim](Backward& b, const Tensor& index) {
                  if (b.recording()) {
                    return b.add(0, index_add(zeros(b.shape(0), b.grad().type()), dim, index, b.grad()));
                  }
                  kernels::index_add(b.accumulator(0), dim, index, b.grad());
                });
}

/// The elements at some row-major `positions` [count].
Tensor take_elements(const char* name, const Tensor& x, const Tensor& positions) {
  const Profiled profiled(name);
  return record(name, {x}, kernels::take(x, positions), saving(positions), [](Backward& b, const Tensor& positions) {
    const Shape flat{b.shape(0).numel()};
    if (!b.recording()) return kernels::index_add(view::reshaped(b.accumulator(0), flat), 0, positions, b.grad());
    b.add(0, reshape(index_add(zeros(flat, b.grad().type()), 0, positions, b.grad()), b.shape(0)));
  });
}

/// The position in the flattened `x` that each element of `index` names, flattened too.
Tensor flat_positions(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  dim = resolve_dim(op, dim, x.shape());
  check_indices(op, "index", index, x.shape()[dim]);
  const Shape strides = contiguous_strides(x.shape());
  Tensor offsets = index * strides[dim];
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (index.dim() != x.dim() || (d != dim && index.shape()[d] > x.shape()[d])) {
      throw Error("{}: an index of shape {} does not fit shape {} along dimension {}", op, index.shape(), x.shape(),
                  dim);
    }
    if (d == dim) continue;
    Tensor along = arange(index.shape()[d]) * strides[d];
    while (along.dim() < x.dim() - d) along = unsqueeze(along, -1);
    offsets += along;
  }
  return flatten(offsets);
}

/// The element of `source` for each of `index`, flattened.
Tensor scatter_values(const char* op, const Tensor& x, const Tensor& index, Tensor source) {
  check_dtype(op, "the source", source, x.dtype());
  const Shape given = source.shape();
  if (given.empty()) source = expand(source, index.shape());
  for (int64_t d = 0; d < index.dim(); ++d) {
    if (source.dim() != index.dim() || source.size(d) < index.size(d)) {
      throw Error("{}: a source of shape {} does not cover an index of shape {}", op, given, index.shape());
    }
    if (source.size(d) > index.size(d)) source = slice(source, d, 0, index.size(d));
  }
  return flatten(source);
}

}  // namespace

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index) {
  const OpCall call(x, index);
  return take_slices("index_select", x, check_slices("index_select", x, dim, index), index);
}

Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const OpCall call(x, index, source);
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
  const OpCall call(x, index);
  const Tensor positions = flat_positions("gather", x, dim, index);
  return reshape(take_elements("gather", x, kernels::dense(positions)), index.shape());
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const OpCall call(x, index, source);
  // Each element of the result is taken from `x` or from `source`. `origins` says where, in the two laid end to end.
  const Tensor positions = flat_positions("scatter", x, dim, index);
  const Tensor origins = arange(x.numel());
  const Tensor both = cat({flatten(x), scatter_values("scatter", x, index, source)});
  kernels::index_copy(origins, positions, arange(x.numel(), both.numel()));
  return reshape(take_slices("scatter", both, 0, origins), x.shape());
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const OpCall call(x, index, source);
  check_floats("scatter_add", {x, source});
  const Tensor positions = flat_positions("scatter_add", x, dim, index);
  return reshape(index_add(flatten(x), 0, positions, scatter_values("scatter_add", x, index, source)), x.shape());
}

Tensor embedding(const Tensor& ids, const Tensor& weight) {
  const OpCall call(ids, weight);
  if (weight.dim() != 2) throw Error("embedding: the weight must be [count, size], not {}", weight.shape());
  check_indices("embedding", "id", ids, weight.size(0));
  Shape shape = ids.shape();
  shape.push_back(weight.size(1));
  return reshape(take_slices("embedding", weight, 0, flatten(ids)), shape);
}

Tensor one_hot(const Tensor& ids, int64_t classes) {
  const OpCall call(ids);
  check_indices("one_hot", "id", ids, classes);
  return cast(unsqueeze(ids, -1) == arange(classes), DType::i64);
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  const OpCall call(x, mask);
  check_dtype("masked_select", "the mask", mask, DType::boolean);
  check_broadcasts_to("masked_select", mask.shape(), x.shape());
  return take_elements("masked_select", x, kernels::nonzero_positions(view::expanded(mask, x.shape())));
}

Tensor nonzero(const Tensor& x) {
  const OpCall call(x);
  const Profiled profiled("nonzero");
  return kernels::unravel(kernels::nonzero_positions(x), x.shape());
}

}  // namespace reel
