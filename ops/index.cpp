#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/sweep.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/cpu/scatter.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/shape.h>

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

/// Adds `slices` to the gradient of input 0, at `index` along `dim`.
void add_slices(Backward& b, int64_t dim, const Tensor& index, const Tensor& slices) {
  if (b.recording()) return b.add(0, index_add(zeros(b.shape(0), slices.type()), dim, index, slices));
  if (dim == 0 && detail::Sweep::keep_as_rows(b, 0, index, slices)) return;
  kernels::index_add(b.accumulator(0), dim, index, slices);
}

Tensor take_slices(const char* name, const Tensor& x, int64_t dim, const Tensor& index) {
  const Profiled profiled(name);
  return record(name, {x}, kernels::index_select(x, dim, index), saving(index),
                [dim](Backward& b, const Tensor& index) { add_slices(b, dim, index, b.grad()); });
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

Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_idx) {
  const OpCall call(ids, weight);
  if (weight.dim() != 2) throw Error("embedding: the weight must be [count, size], not {}", weight.shape());
  const int64_t count = weight.size(0);
  check_indices("embedding", "id", ids, count);
  Shape shape = ids.shape();
  shape.push_back(weight.size(1));
  const Tensor flat = flatten(ids);
  if (!padding_idx) return reshape(take_slices("embedding", weight, 0, flat), shape);

  if (*padding_idx < -count || *padding_idx >= count) {
    throw Error("embedding: padding_idx {} is out of range for a size of {}", *padding_idx, count);
  }
  const Profiled profiled("embedding");
  const auto derivative = [padding = (*padding_idx + count) % count](Backward& b, const Tensor& ids) {
    const Tensor real = kernels::nonzero_positions(ids != padding);
    add_slices(b, 0, index_select(ids, 0, real), index_select(b.grad(), 0, real));
  };
  return reshape(record("embedding", {weight}, kernels::index_select(weight, 0, flat), saving(flat), derivative),
                 shape);
}

Tensor one_hot(const Tensor& ids, int64_t classes) {
  const OpCall call(ids);
  check_indices("one_hot", "id", ids, classes);
  const Profiled profiled("one_hot");
  const Tensor index = unsqueeze(ids, -1);
  Tensor y = zeros(resized(index.shape(), -1, classes), ids.type());
  kernels::scatter("one_hot", kernels::Joining::assign, y, ids.dim(), index, ones({}, ids.type()));
  return y;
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
