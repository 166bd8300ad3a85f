#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/cumulative.h>
#include <reel/ops/cumulative.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <cfloat>
#include <cmath>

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

Tensor cumprod(const Tensor& x, int64_t dim) {
  const OpCall call(x);
  dim = resolve_dim("cumprod", dim, x.shape());
  const Profiled profiled("cumprod");
  const Tensor y = kernels::scan(as_numbers(x), {}, dim, false);
  return record("cumprod", {x}, y, saving(x, y), [dim](Backward& b, const Tensor& x, const Tensor& y) {
    if (is_normal(y)) {
      const Tensor quotients = scan("cumprod", {}, b.grad() * y, dim, true) / x;
      if (std::isfinite(sum(detach(quotients)).item<double>())) return b.add(0, quotients);
    }
    // With no division, zeros need no special case. The adjoint may leave the range of f32 where the gradient does not.
    const Tensor wide = cast(x, DType::f64);
    const Tensor before = where(positions_along(x, dim) == 0, 1, roll(cumprod(wide, dim), 1, dim));
    const Tensor adjoint = scan("cumprod", roll(wide, -1, dim), cast(b.grad(), DType::f64), dim, true);
    b.add(0, cast(adjoint * before, x.dtype()));
  });
}

/// Element i's gradient is the sum of g[j] exp(x[i] - y[j]) from j = i on. Each exponent below is at most 0.
Tensor logcumsumexp(const Tensor& x, int64_t dim) {
  const OpCall call(x);
  constexpr auto op = "logcumsumexp";
  check_floats(op, {x});
  dim = resolve_dim(op, dim, x.shape());
  const Profiled profiled(op);
  const Tensor y = kernels::log_sum_scan(x, dim);
  return record(op, {x}, y, saving(x, y), [dim](Backward& b, const Tensor& x, const Tensor& y) {
    const Tensor finite = clamp_min(y, x.dtype() == DType::f32 ? -FLT_MAX : -DBL_MAX);
    const Tensor next = cat({slice(finite, dim, 1), slice(finite, dim, -1)}, dim);
    b.add(0, exp(x - finite) * scan(op, exp(finite - next), b.grad(), dim, true));
  });
}

}  // namespace reel
