#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/cumulative.h>
#include <reel/ops/cumulative.h>
#include <reel/ops/logic.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/shape.h>

namespace reel {
namespace {

Tensor as_numbers(const Tensor& x) { return x.dtype() == DType::boolean ? cast(x, DType::i64) : x; }

/// 0, 1, 2, ... along `dim`, in a shape that broadcasts to `x`.
Tensor positions_along(const Tensor& x, int64_t dim) {
  return reshape(arange(x.size(dim)), resized(std::vector<int64_t>(x.dim(), 1), dim, x.size(dim)));
}

/// The linear recurrence of kernels::scan. Its adjoint is another, which runs the other way.
Tensor scan(const char* op, const Tensor& factors, const Tensor& terms, int64_t dim, bool from_the_end) {
  const Profiled profiled(op);
  const Tensor y = kernels::scan(factors, terms, dim, from_the_end);
  const Tensor needed_y = factors.defined() ? y : Tensor();
  return record(op, {factors, terms}, y, saving(factors, needed_y),
                [=](Backward& b, const Tensor& factors, const Tensor& y) {
                  const int64_t step = from_the_end ? -1 : 1;
                  const Tensor adjoint =
                      scan(op, factors.defined() ? roll(factors, -step, dim) : factors, b.grad(), dim, !from_the_end);
                  b.add(1, adjoint);
                  if (!b.needs(0)) return;
                  const Tensor is_first = positions_along(y, dim) == (from_the_end ? y.size(dim) - 1 : 0);
                  b.add(0, adjoint * where(is_first, 0, roll(y, step, dim)));
                });
}

}  // namespace

Tensor cumsum(const Tensor& x, int64_t dim) {
  const OpCall call(x);
  return scan("cumsum", {}, as_numbers(x), resolve_dim("cumsum", dim, x.shape()), false);
}

/// With no division, zeros need no special case. The adjoint may leave the range of f32 where the gradient does not.
Tensor cumprod(const Tensor& x, int64_t dim) {
  const OpCall call(x);
  dim = resolve_dim("cumprod", dim, x.shape());
  const Tensor wide = cast(x, is_floating(x.dtype()) ? DType::f64 : DType::i64);
  const Tensor y = scan("cumprod", wide, where(positions_along(x, dim) == 0, wide, 0), dim, false);
  return is_floating(x.dtype()) ? cast(y, x.dtype()) : y;
}

}  // namespace reel
