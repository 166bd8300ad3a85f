// The `pad` of rearrange.h. The input is copied into the middle of the result, and each border from there.
#include <fmt/ranges.h>
#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/ops/internal/linear_map.h>
#include <reel/ops/internal/reduction.h>
#include <reel/ops/internal/views.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <algorithm>

namespace reel {
namespace {

/// `count` slices along `dim` of the result, from `at` on. They repeat those at `from`, `from + step`, and so on.
struct Border {
  int64_t dim, at, count, from, step;

  Tensor in(const Tensor& y) const { return view::sliced(y, dim, at, count); }
  Tensor source(const Tensor& y) const { return view::sliced(y, dim, from, count, step); }
};

/// How a shape grows by widths of 0 or more.
struct Frame {
  Shape inner, outer;
  Shape before;
  std::vector<Border> borders{};  ///< a later one may read an earlier one, as for a corner

  explicit Frame(const Shape& shape) : inner(shape), outer(shape), before(std::vector<int64_t>(shape.size(), 0)) {}

  void widen(int64_t dim, int64_t left, int64_t right, Padding mode) {
    const int64_t size = inner[dim];
    const int64_t end = left + size;
    before[dim] = left;
    outer[dim] = end + right;
    if (mode == Padding::circular) {  // a width may go round several times
      for (int64_t at = left; at > 0; at -= size) {
        const int64_t count = std::min(size, at);
        borders.push_back({dim, at - count, count, end - count, 1});
      }
      for (int64_t at = end; at < outer[dim]; at += size) {
        borders.push_back({dim, at, std::min(size, outer[dim] - at), left, 1});
      }
      return;
    }
    const bool reflects = mode == Padding::reflect;
    if (left > 0) borders.push_back({dim, 0, left, reflects ? 2 * left : left, reflects ? -1 : 0});
    if (right > 0) borders.push_back({dim, end, right, reflects ? end - 2 : end - 1, reflects ? -1 : 0});
  }

  Tensor middle(Tensor y) const {
    for (int64_t d = 0; d < inner.size(); ++d) y = view::sliced(y, d, before[d], inner[d]);
    return y;
  }
};

Tensor framed(const Frame& frame, const Tensor& x, const PadOptions& options) {
  Tensor y = empty(frame.outer, x.type());
  kernels::copy(x, frame.middle(y));
  const Tensor value = options.mode == Padding::constant ? full({}, options.value, x.type()) : Tensor();
  for (const Border& border : frame.borders) kernels::copy(value.defined() ? value : border.source(y), border.in(y));
  return y;
}

/// The adjoint: each border is added back to where it came from.
Tensor unframed(const Frame& frame, const Tensor& g) {
  const Tensor sums = kernels::clone(g);
  for (size_t i = frame.borders.size(); i-- > 0;) {
    Border border = frame.borders[i];
    Tensor part = border.in(sums);
    if (border.step == 0) {
      part = reduce_dims(kernels::Reducer::sum, part, DimSet().set(border.dim), g.dtype());
      border.count = 1;
    }
    kernels::add(border.source(sums), part, border.source(sums));
  }
  return frame.middle(sums);
}

Tensor padded(const Frame& frame, const Tensor& x, const PadOptions& options) {
  if (options.mode != Padding::constant) {
    const auto forward = [=](const Tensor& x) { return framed(frame, x, options); };
    return linear_map("pad", x, forward, [=](const Tensor& g) { return unframed(frame, g); });
  }
  const Profiled profiled("pad");
  return record("pad", {x}, framed(frame, x, options), saving(), [=](Backward& b) {
    Tensor g = b.grad();
    for (int64_t d = 0; d < g.dim(); ++d) g = slice(g, d, frame.before[d], frame.before[d] + frame.inner[d]);
    b.add(0, g);
  });
}

/// Applies the negative widths.
Tensor cut(Tensor x, const std::vector<int64_t>& widths) {
  for (int64_t k = 0; k < std::ssize(widths); k += 2) {
    if (widths[k] >= 0 && widths[k + 1] >= 0) continue;
    const int64_t dim = -1 - k / 2;
    x = slice(x, dim, std::max<int64_t>(-widths[k], 0), x.size(dim) + std::min<int64_t>(widths[k + 1], 0));
  }
  return x;
}

}  // namespace

Tensor pad(const Tensor& x, const std::vector<int64_t>& widths, const PadOptions& options) {
  const OpCall call(x);
  if (widths.size() % 2 != 0 || std::ssize(widths) > 2 * x.dim()) {
    throw Error("pad: the widths {} are not pairs for the last dimensions of shape {}", widths, x.shape());
  }
  for (int64_t k = 0; k < std::ssize(widths); k += 2) {
    const int64_t dim = x.dim() - 1 - k / 2;
    const int64_t size = x.size(dim);
    if (widths[k] >= -size && widths[k + 1] >= -size - std::min<int64_t>(widths[k], 0)) continue;
    throw Error("pad: widths {} and {} cut more than dimension {} of shape {} has", widths[k], widths[k + 1], dim,
                x.shape());
  }

  // In these two modes a negative width cuts first, and what is left is then padded.
  const bool cuts_first = options.mode == Padding::constant || options.mode == Padding::circular;
  const Tensor inner = cuts_first ? cut(x, widths) : x;
  Frame frame(inner.shape());
  for (int64_t k = 0; k < std::ssize(widths); k += 2) {
    const int64_t dim = x.dim() - 1 - k / 2;
    const int64_t widest = std::max(widths[k], widths[k + 1]);
    if (widest <= 0) continue;
    checked_numel(resized(frame.outer, dim, widest));
    const int64_t size = inner.size(dim);
    if (options.mode != Padding::constant && (size == 0 || (options.mode == Padding::reflect && widest >= size))) {
      throw Error("pad: dimension {} of shape {} has too few elements for a width of {}", dim, x.shape(), widest);
    }
    frame.widen(dim, std::max<int64_t>(widths[k], 0), std::max<int64_t>(widths[k + 1], 0), options.mode);
  }
  const Tensor y = frame.borders.empty() ? unchanged("pad", inner) : padded(frame, inner, options);
  return contiguous(cuts_first ? y : cut(y, widths));
}

}  // namespace reel
