#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cumulative.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/internal/reduction.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <cfloat>
#include <cmath>

namespace reel {
namespace {

using kernels::Reducer;

DimSet resolve_dims(const char* op, const Dims& dims, const Shape& shape) {
  DimSet set;
  for (int64_t given : dims.list) {
    const int64_t dim = resolve_dim(op, given, shape, shape.empty() ? 1 : 0);
    if (set[dim]) throw Error("{}: dimension {} is named twice in {}", op, dim, dims.list);
    set[dim] = true;
  }
  if (dims.list.empty()) set.set();  // all of them
  return set;
}

Tensor compute_reduction(const char* name, Reducer op, const Tensor& x, DimSet reduced, bool keepdim) {
  const Profiled profiled(name);
  if ((op == Reducer::max || op == Reducer::min) && count_of(x.shape(), reduced) == 0) {
    throw Error("{}: there is no element to choose in shape {}", name, x.shape());
  }
  Tensor y = reduce_dims(op, x, reduced, op == Reducer::count ? DType::i64 : x.dtype());
  return keepdim ? std::move(y) : view::reshaped(y, reduced_shape(x.shape(), reduced, false));
}

/// Gives a result, or its gradient, the input's rank again.
Tensor with_kept_dims(const Backward& b, const Tensor& y, DimSet reduced) {
  return reshape(y, reduced_shape(b.shape(0), reduced, true));
}

Tensor sum_over(const Tensor& x, DimSet reduced, bool keepdim) {
  return record("sum", {x}, compute_reduction("sum", Reducer::sum, x, reduced, keepdim), saving(),
                [reduced](Backward& b) { b.add(0, expand(with_kept_dims(b, b.grad(), reduced), b.shape(0))); });
}

Tensor sum_of_sizes(const Tensor& x, DimSet reduced, bool keepdim) {
  const Tensor y = compute_reduction("vector_norm", Reducer::sum_of_sizes, x, reduced, keepdim);
  return record("vector_norm", {x}, y, saving(x),
                [reduced](Backward& b, const Tensor& x) { b.add(0, with_kept_dims(b, b.grad(), reduced) * sign(x)); });
}

Tensor extreme(const char* name, Reducer op, const Tensor& x, const Dims& dims, bool keepdim) {
  const OpCall call(x);
  const DimSet reduced = resolve_dims(name, dims, x.shape());
  if (x.dtype() == DType::boolean && count_of(x.shape(), reduced) > 0) {
    return op == Reducer::max ? any(x, dims, keepdim) : all(x, dims, keepdim);
  }
  const Tensor y = compute_reduction(name, op, x, reduced, keepdim);
  return record(name, {x}, y, saving(x, y), [reduced](Backward& b, const Tensor& x, const Tensor& y) {
    const Tensor chosen = (x == with_kept_dims(b, y, reduced)) | isnan(x);
    b.add(0, where(chosen, with_kept_dims(b, b.grad(), reduced) / sum_over(cast(chosen, x.dtype()), reduced, true), 0));
  });
}

/// amax as a constant, to factor out of a sum: `neutral` where it is infinite, or there is no element.
Tensor greatest_or(double neutral, const Tensor& x, const Dims& dims) {
  if (x.numel() == 0) return full({}, neutral, x.type());
  const Tensor greatest = amax(detach(x), dims, true);
  return where(isinf(greatest), neutral, greatest);
}

/// The divisor of the variance: the count less the correction, but at least 0.
double degrees_of_freedom(const char* op, const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  check_floats(op, {x});
  const int64_t count = count_of(x.shape(), resolve_dims(op, dims, x.shape()));
  return std::max(static_cast<double>(count) - options.correction, 0.0);
}

/// A product in order, with no division in its derivative: right with zeros, and wherever the running product is.
Tensor running_product(const Tensor& x, DimSet reduced, bool keepdim) {
  Tensor y = cast(x, is_floating(x.dtype()) ? DType::f64 : DType::i64);
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (reduced[d]) y = y.size(d) == 0 ? ones(resized(y.shape(), d, 1), y.type()) : slice(cumprod(y, d), d, -1);
  }
  return reshape(is_floating(x.dtype()) ? cast(y, x.dtype()) : y, reduced_shape(x.shape(), reduced, keepdim));
}

}  // namespace

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpCall call(x);
  const DimSet reduced = resolve_dims("sum", dims, x.shape());
  return x.dtype() == DType::boolean ? compute_reduction("sum", Reducer::count, x, reduced, keepdim)
                                     : sum_over(x, reduced, keepdim);
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  DimSet reduced;
  const int64_t added = x.dim() - shape.size();
  for (int64_t d = 0; d < x.dim(); ++d) reduced[d] = d < added || shape[d - added] != x.shape()[d];
  return reshape(sum_over(x, reduced, true), shape);
}

bool is_normal(const Tensor& x) {
  if (x.numel() == 0) return true;
  const Tensor sizes = abs(detach(x));
  const double least = x.dtype() == DType::f32 ? FLT_MIN : DBL_MIN;
  return min(sizes).item<double>() >= least && max(sizes).item<double>() < INFINITY;
}

Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpCall call(x);
  check_floats("mean", {x});
  const DimSet reduced = resolve_dims("mean", dims, x.shape());
  return record("mean", {x}, compute_reduction("mean", Reducer::mean, x, reduced, keepdim), saving(),
                [reduced](Backward& b) {
                  const int64_t count = count_of(b.shape(0), reduced);
                  b.add(0, expand(with_kept_dims(b, b.grad(), reduced) / count, b.shape(0)));
                });
}

Tensor norm(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpCall call(x);
  check_floats("norm", {x});
  const DimSet reduced = resolve_dims("norm", dims, x.shape());
  const Tensor y = compute_reduction("norm", Reducer::norm, x, reduced, keepdim);
  return record("norm", {x}, y, saving(x, y), [reduced](Backward& b, const Tensor& x, const Tensor& y) {
    b.add(0, with_kept_dims(b, b.grad(), reduced) * (x / with_kept_dims(b, where(y == 0, 1, y), reduced)));
  });
}

Tensor amax(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amax", Reducer::max, x, dims, keepdim); }

Tensor amin(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amin", Reducer::min, x, dims, keepdim); }

Tensor vector_norm(const Tensor& x, double p, const Dims& dims, bool keepdim) {
  const OpCall call(x);
  check_floats("vector_norm", {x});
  const DimSet reduced = resolve_dims("vector_norm", dims, x.shape());
  const Shape shape = reduced_shape(x.shape(), reduced, keepdim);
  if (!(p > 0)) throw Error("vector_norm: p must be above 0, not {}", p);
  if (p == 2) return norm(x, dims, keepdim);
  if (p == 1) return sum_of_sizes(x, reduced, keepdim);
  const Tensor sizes = abs(x);
  if (std::isinf(p)) return amax(sizes, dims, keepdim);
  // In units of the greatest, no power overflows. At 0 a power has no finite slope, and is kept out of the graph.
  const auto power = [](const Tensor& u, double q) { return where(u == 0, 0, pow(where(u == 0, 1, u), q)); };
  const Tensor greatest = greatest_or(1, sizes, dims);
  const Tensor unit = where(greatest == 0, 1, greatest);
  return reshape(unit * power(sum(power(sizes / unit, p), dims, true), 1 / p), shape);
}

Tensor any(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpCall call(x);
  return compute_reduction("any", Reducer::count, x, resolve_dims("any", dims, x.shape()), keepdim) > 0;
}

Tensor all(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpCall call(x);
  const DimSet reduced = resolve_dims("all", dims, x.shape());
  return compute_reduction("all", Reducer::count, x, reduced, keepdim) == count_of(x.shape(), reduced);
}

Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpCall call(x);
  check_floats("logsumexp", {x});
  const DimSet reduced = resolve_dims("logsumexp", dims, x.shape());
  const Profiled profiled("logsumexp");
  const Tensor shift = greatest_or(0, x, dims);
  const Tensor total = sum_over(exp(detach(x) - shift), reduced, true);
  const Tensor none = total == 0;
  const Tensor y = where(none, -INFINITY, log(where(none, 1, total)) + shift);
  return record("logsumexp", {x}, reshape(y, reduced_shape(x.shape(), reduced, keepdim)), saving(x, shift, none),
                [reduced](Backward& b, const Tensor& x, const Tensor& shift, const Tensor& none) {
                  const Tensor e = exp(x - shift);  // not exp(x - y): a large y has lost its small part
                  b.add(0, with_kept_dims(b, b.grad(), reduced) * (e / where(none, 1, sum_over(e, reduced, true))));
                });
}

Tensor var(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  const OpCall call(x);
  const double divisor = degrees_of_freedom("var", x, dims, options);
  const Tensor centred = x - mean(x, dims, true);
  if (divisor == 0) return sum(square(centred), dims, options.keepdim) / divisor;
  return sum(centred * (centred / divisor), dims, options.keepdim);
}

Tensor stddev(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  const OpCall call(x);
  const double divisor = degrees_of_freedom("stddev", x, dims, options);
  return norm(x - mean(x, dims, true), dims, options.keepdim) / std::sqrt(divisor);
}

Tensor prod(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpCall call(x);
  const DimSet reduced = resolve_dims("prod", dims, x.shape());
  if (!is_floating(x.dtype())) return running_product(x, reduced, keepdim);
  const Tensor y = compute_reduction("prod", Reducer::product, x, reduced, keepdim);
  if (!is_normal(y)) return running_product(x, reduced, keepdim);
  return record("prod", {x}, y, saving(x, y), [reduced](Backward& b, const Tensor& x, const Tensor& y) {
    b.add(0, with_kept_dims(b, b.grad(), reduced) * (with_kept_dims(b, y, reduced) / x));
  });
}

}  // namespace reel
