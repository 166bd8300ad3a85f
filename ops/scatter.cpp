#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/scatter.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/scatter.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <cmath>

namespace reel {
namespace {

using kernels::Joining;

/// Where values are sent, under an op's name.
struct Route {
  const char* op;
  int64_t dim;
  const Tensor& index;
};

Route checked_route(const char* op, const Tensor& x, int64_t dim, const Tensor& index) {
  dim = resolve_dim(op, dim, x.shape());
  check_dtype(op, "index", index, DType::i64);
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (index.dim() == x.dim() && (d == dim || index.shape()[d] <= x.shape()[d])) continue;
    throw Error("{}: an index of shape {} does not fit shape {} along dimension {}", op, index.shape(), x.shape(), dim);
  }
  return {op, dim, index};
}

/// The element of `source` for each of the index.
Tensor values_to_send(const Route& route, const Tensor& x, Tensor source) {
  const Shape& shape = route.index.shape();
  check_dtype(route.op, "the source", source, x.dtype());
  const Shape given = source.shape();
  if (given.empty()) source = expand(source, shape);
  for (int64_t d = 0; d < shape.size(); ++d) {
    if (source.dim() != shape.size() || source.size(d) < shape[d]) {
      throw Error("{}: a source of shape {} does not cover an index of shape {}", route.op, given, shape);
    }
    if (source.size(d) > shape[d]) source = slice(source, d, 0, shape[d]);
  }
  return source;
}

Tensor sent(const Route& route, Joining joining, const Tensor& x, const Tensor& values) {
  const Profiled profiled(route.op);
  Tensor y = kernels::clone(x);
  kernels::scatter(route.op, joining, y, route.dim, route.index, values);
  return y;
}

Tensor added(const Route& route, const Tensor& x, const Tensor& values);

Tensor gathered(const Route& route, const Tensor& x) {
  const Profiled profiled(route.op);
  return record(route.op, {x}, kernels::gather(route.op, x, route.dim, route.index), saving(route.index),
                [op = route.op, dim = route.dim](Backward& b, const Tensor& index) {
                  const Tensor g = b.grad();
                  if (b.recording()) return b.add(0, added({op, dim, index}, zeros(b.shape(0), g.type()), g));
                  kernels::scatter(op, Joining::add, b.accumulator(0), dim, index, g);
                });
}

Tensor added(const Route& route, const Tensor& x, const Tensor& values) {
  return record(route.op, {x, values}, sent(route, Joining::add, x, values), saving(route.index),
                [op = route.op, dim = route.dim](Backward& b, const Tensor& index) {
                  b.add(0, b.grad());
                  if (b.needs(1)) b.add(1, gathered({op, dim, index}, b.grad()));
                });
}

Tensor assigned(const Route& route, const Tensor& x, const Tensor& values) {
  const auto derivative = [op = route.op, dim = route.dim](Backward& b, const Tensor& index) {
    const Tensor g = b.grad();
    const Tensor left = b.recording() ? ones_like(g) : kernels::clone(g);
    const Tensor taken = kernels::withdraw(op, left, dim, index);
    b.add(0, b.recording() ? where(left != 0, g, 0) : left);
    b.add(1, b.recording() ? where(taken != 0, gathered({op, dim, index}, g), 0) : taken);
  };
  return record(route.op, {x, values}, sent(route, Joining::assign, x, values), saving(route.index), derivative);
}

/// The greatest or the least at each place.
Tensor extreme_sent(const Route& route, Joining joining, const Tensor& x, const Tensor& values) {
  const auto derivative = [op = route.op, dim = route.dim](Backward& b, const Tensor& index, const Tensor& x,
                                                           const Tensor& values, const Tensor& y) {
    const Route route{op, dim, index};
    const Tensor own_wins = cast(x == y, y.dtype());
    const Tensor wins = cast(values == gathered(route, detach(y)), y.dtype());
    const Tensor share = b.grad() / added(route, own_wins, wins);
    if (b.needs(0)) b.add(0, own_wins * share);
    if (b.needs(1)) b.add(1, wins * gathered(route, share));
  };
  const Tensor y = sent(route, joining, x, values);
  return record(route.op, {x, values}, y, saving(route.index, x, values, y), derivative);
}

/// Each value's gradient is the product of the others at its place. It divides by the value, unless that is 0.
Tensor multiplied(const Route& route, const Tensor& x, const Tensor& values) {
  const auto derivative = [op = route.op, dim = route.dim](Backward& b, const Tensor& index, const Tensor& x,
                                                           const Tensor& values) {
    const Route route{op, dim, index};
    const Tensor is_zero = values == 0;
    const Tensor divisors = where(is_zero, 1, values);
    const Tensor zero_counts = added(route, zeros_like(x), cast(is_zero, x.dtype()));
    if (any(zero_counts > 1).item<bool>()) b.first_order_only();
    // The product of a place's zeros. A lone one stays on the tape, for the next derivative.
    const Tensor zero_factor = where(zero_counts == 0, 1, added(route, zeros_like(x), where(is_zero, values, 0)));
    const Tensor weighted = multiplied(route, b.grad(), divisors);
    b.add(0, weighted * zero_factor);
    if (!b.needs(1)) return;
    const Tensor other_zeros = where(is_zero, gathered(route, zero_counts) == 1, gathered(route, zero_factor));
    b.add(1, gathered(route, weighted * x) / divisors * other_zeros);
  };
  return record(route.op, {x, values}, sent(route, Joining::multiply, x, values), saving(route.index, x, values),
                derivative);
}

/// How many values go to each place, in a shape that broadcasts to `x`. An index that was expanded is counted once.
Tensor arrivals(const Route& route, const Tensor& x) {
  Shape shape = x.shape();
  Tensor index = route.index;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (d == route.dim || index.strides()[d] != 0 || index.size(d) != shape[d] || shape[d] == 0) continue;
    shape[d] = 1;
    index = view::sliced(index, d, 0, 1);
  }
  return sent({route.op, route.dim, index}, Joining::add, zeros(shape, x.type()), ones({}, x.type()));
}

double neutral_of(ScatterReduction reduction) {
  if (reduction == ScatterReduction::amax) return -INFINITY;
  if (reduction == ScatterReduction::amin) return INFINITY;
  return reduction == ScatterReduction::prod ? 1 : 0;
}

}  // namespace

Tensor gather(const Tensor& x, int64_t dim, const Tensor& index) {
  const OpCall call(x, index);
  return gathered(checked_route("gather", x, dim, index), x);
}

Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const OpCall call(x, index, source);
  const Route route = checked_route("scatter", x, dim, index);
  return assigned(route, x, values_to_send(route, x, source));
}

Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source) {
  const OpCall call(x, index, source);
  check_floats("scatter_add", {x, source});
  const Route route = checked_route("scatter_add", x, dim, index);
  return added(route, x, values_to_send(route, x, source));
}

Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                      ScatterReduction reduction, const ScatterOptions& options) {
  const OpCall call(x, index, source);
  check_floats("scatter_reduce", {x, source});
  const Route route = checked_route("scatter_reduce", x, dim, index);
  const Tensor values = values_to_send(route, x, source);
  const bool needs_counts = !options.include_self || reduction == ScatterReduction::mean;
  const Tensor counts = needs_counts ? arrivals(route, x) : Tensor();
  const Tensor start = options.include_self ? x : where(counts > 0, neutral_of(reduction), x);
  switch (reduction) {
    case ScatterReduction::sum:
      return added(route, start, values);
    case ScatterReduction::prod:
      return multiplied(route, start, values);
    case ScatterReduction::mean:
      return added(route, start, values) / (options.include_self ? counts + 1 : clamp_min(counts, 1));
    default:
      return extreme_sent(route, reduction == ScatterReduction::amax ? Joining::max : Joining::min, start, values);
  }
}

Tensor segment_softmax(const Tensor& x, const Tensor& segments, int64_t count) {
  const OpCall call(x, segments);
  constexpr auto op = "segment_softmax";
  check_floats(op, {x});
  check_dtype(op, "the segments", segments, DType::i64);
  if (x.dim() == 0 || segments.shape() != Shape{x.size(0)}) {
    throw Error("{}: x [rows, ...] needs segments [rows], but got {} and {}", op, x.shape(), segments.shape());
  }
  Shape strides = std::vector<int64_t>(x.dim(), 0);
  strides[0] = segments.strides()[0];
  const Tensor index = view::strided(segments, x.shape(), strides);
  const Route route{op, 0, index};
  const Shape shape = resized(x.shape(), 0, count);

  const Tensor greatest = sent(route, Joining::max, full(shape, -INFINITY, x.type()), x);
  const Tensor e = exp(detach(x) - gathered(route, where(greatest == -INFINITY, 0, greatest)));
  const Tensor totals = added(route, zeros(shape, x.type()), e);
  const Tensor y = e / gathered(route, where(totals == 0, 1, totals));
  return record(op, {x}, y, saving(index, y), [shape](Backward& b, const Tensor& index, const Tensor& y) {
    const Route route{op, 0, index};
    const Tensor means = added(route, zeros(shape, y.type()), b.grad() * y);
    b.add(0, y * (b.grad() - gathered(route, means)));
  });
}

}  // namespace reel
