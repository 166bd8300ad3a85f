#include <reel/core/internal/view.h>
#include <reel/ops/cpu/reduce.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/logic.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>

#include <bitset>

namespace reel {
namespace {

using kernels::Reducer;
using DimSet = std::bitset<Shape::max_size>;

DimSet resolve(const char* op, const Dims& dims, const Shape& shape) {
  DimSet set;
  for (int64_t given : dims.list) {
    const int64_t dim = resolve_dim(op, given, shape, shape.empty() ? 1 : 0);
    if (set[dim]) throw Error("{}: dimension {} is named twice in {}", op, dim, dims.list);
    set[dim] = true;
  }
  return dims.list.empty() ? set.set() : set;
}

Shape reduced_shape(Shape shape, DimSet reduced, bool keepdim) {
  for (int64_t d = shape.size(); d-- > 0;) {
    if (reduced[d]) shape[d] = 1;
    if (reduced[d] && !keepdim) shape.erase(d);
  }
  return shape;
}

/// Brings the reduced dimensions together, which copies nothing where they are neighbours already.
Tensor compute(const char* name, Reducer op, const Tensor& x, DimSet reduced, bool keepdim) {
  const Profiled profiled(name);
  std::array<Shape, 3> groups;  // kept dimensions before the first reduced one, reduced ones, other kept ones
  Shape sizes{1, 1, 1};
  for (int64_t d = 0; d < x.dim(); ++d) {
    const int group = reduced[d] ? 1 : groups[1].empty() ? 0 : 2;
    groups[group].push_back(d);
    sizes[group] *= x.shape()[d];
  }
  if (sizes[1] == 0 && (op == Reducer::max || op == Reducer::min)) {
    throw Error("{}: there is no element to choose in shape {}", name, x.shape());
  }
  Shape order;
  for (const Shape& group : groups) {
    for (int64_t d : group) order.push_back(d);
  }
  const Tensor y = kernels::reduce(op, view::reshaped(view::permuted(x, order), sizes), x.dtype());
  return view::reshaped(y, reduced_shape(x.shape(), reduced, keepdim));
}

/// Gives a result, or its gradient, the input's rank again.
Tensor kept(const Backward& b, const Tensor& y, DimSet reduced) {
  return reshape(y, reduced_shape(b.shape(0), reduced, true));
}

Tensor sum_over(const Tensor& x, DimSet reduced, bool keepdim) {
  return record("sum", {x}, compute("sum", Reducer::sum, x, reduced, keepdim), saving(),
                [reduced](Backward& b) { b.add(0, expand(kept(b, b.grad(), reduced), b.shape(0))); });
}

Tensor extreme(const char* name, Reducer op, const Tensor& x, const Dims& dims, bool keepdim) {
  if (x.dtype() == DType::boolean) return extreme(name, op, cast(x, DType::i64), dims, keepdim) != 0;
  const DimSet reduced = resolve(name, dims, x.shape());
  const Tensor y = compute(name, op, x, reduced, keepdim);
  return record(name, {x}, y, saving(x, y), [reduced](Backward& b, const Tensor& x, const Tensor& y) {
    const Tensor chosen = (x == kept(b, y, reduced)) | (x != x);  // NOLINT(misc-redundant-expression): finds NaN
    b.add(0, where(chosen, kept(b, b.grad(), reduced) / sum_over(cast(chosen, x.dtype()), reduced, true), 0));
  });
}

}  // namespace

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) {
  return sum_over(x.dtype() == DType::boolean ? cast(x, DType::i64) : x, resolve("sum", dims, x.shape()), keepdim);
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  DimSet reduced;
  const int64_t added = x.dim() - shape.size();
  for (int64_t d = 0; d < x.dim(); ++d) reduced[d] = d < added || shape[d - added] != x.shape()[d];
  return reshape(sum_over(x, reduced, true), shape);
}

Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) {
  check_floats("mean", {x});
  const DimSet reduced = resolve("mean", dims, x.shape());
  return record("mean", {x}, compute("mean", Reducer::mean, x, reduced, keepdim), saving(), [reduced](Backward& b) {
    const int64_t count = reduced_shape(b.shape(0), ~reduced, true).numel();
    b.add(0, expand(kept(b, b.grad(), reduced) / count, b.shape(0)));
  });
}

Tensor norm(const Tensor& x, const Dims& dims, bool keepdim) {
  check_floats("norm", {x});
  const DimSet reduced = resolve("norm", dims, x.shape());
  const Tensor y = compute("norm", Reducer::norm, x, reduced, keepdim);
  return record("norm", {x}, y, saving(x, y), [reduced](Backward& b, const Tensor& x, const Tensor& y) {
    b.add(0, kept(b, b.grad(), reduced) * (x / kept(b, where(y == 0, 1, y), reduced)));
  });
}

Tensor amax(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amax", Reducer::max, x, dims, keepdim); }

Tensor amin(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amin", Reducer::min, x, dims, keepdim); }

}  // namespace reel
