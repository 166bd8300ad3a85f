#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/ops/internal/linear_map.h>
#include <reel/ops/internal/reduction.h>
#include <reel/ops/internal/views.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/shape.h>

#include <algorithm>

namespace reel {
namespace {

/// `count` copies along `dim`: of the whole, one after another, or of each slice in turn.
Tensor repeat_along(const char* op, const Tensor& x, int64_t dim, int64_t count, bool each_slice) {
  const Shape from = x.shape();
  const Shape to = resized(from, dim, checked_numel({from[dim], count}));
  checked_numel(to);
  const Around at(from, dim);
  const Shape once = each_slice ? Shape{at.outer * at.size, 1, at.inner} : Shape{at.outer, 1, at.size * at.inner};
  const Shape repeated = resized(once, 1, count);
  const auto forward = [=](const Tensor& x) {
    return view::reshaped(kernels::clone(view::expanded(view::reshaped(x, once), repeated)), to);
  };
  const auto adjoint = [=](const Tensor& g) {
    return view::reshaped(kernels::reduce(kernels::Reducer::sum, view::reshaped(g, repeated), g.dtype()), from);
  };
  return linear_map(op, x, forward, adjoint);
}

Tensor diagonal_view(const Tensor& x, int64_t offset, int64_t a, int64_t b) {
  const int64_t top = offset < 0 ? -std::max(offset, -x.size(a)) : 0;
  const int64_t left = std::clamp<int64_t>(offset, 0, x.size(b));
  Shape shape;
  Shape strides;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (d == a || d == b) continue;
    shape.push_back(x.shape()[d]);
    strides.push_back(x.strides()[d]);
  }
  shape.push_back(std::min(x.size(a) - top, x.size(b) - left));
  strides.push_back(x.strides()[a] + x.strides()[b]);
  return view::strided(x, shape, strides, top * x.strides()[a] + left * x.strides()[b]);
}

}  // namespace

Tensor flip(const Tensor& x, const Dims& dims) {
  const OpCall call(x);
  DimSet flipped;
  for (int64_t given : dims.list) {
    const int64_t dim = resolve_dim("flip", given, x.shape());
    if (flipped[dim]) throw Error("flip: dimension {} is named twice in {}", dim, dims.list);
    flipped[dim] = true;
  }
  const auto reverse = [flipped](Tensor x) {
    Tensor y = kernels::empty_beside(x.shape(), x.type(), {x});
    for (int64_t d = 0; d < x.dim(); ++d) {
      if (flipped[d]) x = view::flipped(x, d);
    }
    kernels::copy(x, y);
    return y;
  };
  return linear_map("flip", x, reverse, reverse);
}

Tensor roll(const Tensor& x, int64_t shift, int64_t dim) {
  const OpCall call(x);
  dim = resolve_dim("roll", dim, x.shape());
  const int64_t size = x.shape()[dim];
  const int64_t passing = size == 0 ? 0 : (shift % size + size) % size;  // how many pass the end
  const auto by = [=](int64_t count) {
    return [=](const Tensor& x) {
      Tensor y = empty(x.shape(), x.type());
      kernels::copy(view::sliced(x, dim, 0, size - count), view::sliced(y, dim, count, size - count));
      kernels::copy(view::sliced(x, dim, size - count, count), view::sliced(y, dim, 0, count));
      return y;
    };
  };
  return linear_map("roll", x, by(passing), by(size - passing));
}

Tensor tile(const Tensor& x, const Shape& counts) {
  const OpCall call(x);
  if (std::ranges::any_of(counts, [](int64_t count) { return count < 0; })) {
    throw Error("tile: the counts {} have a negative one", counts);
  }
  Tensor y = unchanged("tile", x);
  while (y.dim() < counts.size()) y = unsqueeze(y, 0);
  for (int64_t back = 1; back <= counts.size(); ++back) {  // the last and largest copy has the longest rows
    if (counts[-back] != 1) y = repeat_along("tile", y, y.dim() - back, counts[-back], false);
  }
  return y;
}

Tensor repeat_interleave(const Tensor& x, int64_t count, int64_t dim) {
  const OpCall call(x);
  dim = resolve_dim("repeat_interleave", dim, x.shape());
  if (count < 0) throw Error("repeat_interleave: the count must be at least 0, not {}", count);
  return repeat_along("repeat_interleave", x, dim, count, true);
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t a, int64_t b) {
  const OpCall call(x);
  a = resolve_dim("diagonal", a, x.shape());
  b = resolve_dim("diagonal", b, x.shape());
  if (a == b) throw Error("diagonal: dimension {} is named twice", a);
  const auto forward = [=](const Tensor& x) { return kernels::clone(diagonal_view(x, offset, a, b)); };
  const auto adjoint = [=, shape = x.shape()](const Tensor& g) {
    Tensor dx = zeros(shape, g.type());
    kernels::copy(g, diagonal_view(dx, offset, a, b));
    return dx;
  };
  return linear_map("diagonal", x, forward, adjoint);
}

}  // namespace reel
