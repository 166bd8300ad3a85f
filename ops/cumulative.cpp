#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/cumulative.h>
#include <reel/ops/cumulative.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

namespace reel {
namespace {

Tensor as_numbers(const Tensor& x) { return x.dtype() == DType::boolean ? cast(x, DType::i64) : x; }

Tensor running_sum(const Tensor& x, int64_t dim, bool from_the_end) {
  const Profiled profiled("cumsum");
  return record("cumsum", {x}, kernels::cumsum(x, dim, from_the_end), saving(),
                [=](Backward& b) { b.add(0, running_sum(b.grad(), dim, !from_the_end)); });
}

}  // namespace

Tensor cumsum(const Tensor& x, int64_t dim) {
  return running_sum(as_numbers(x), resolve_dim("cumsum", dim, x.shape()), false);
}

/// Each round doubles the number of factors in every element. With no division, zeros need no special case.
Tensor cumprod(const Tensor& x, int64_t dim) {
  const int64_t size = x.shape()[resolve_dim("cumprod", dim, x.shape())];
  Tensor y = as_numbers(x);
  for (int64_t reach = 1; reach < size; reach *= 2) {
    y = cat({slice(y, dim, 0, reach), slice(y, dim, reach) * slice(y, dim, 0, -reach)}, dim);
  }
  return y;
}

}  // namespace reel
