#include <fmt/ranges.h>
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/views.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <algorithm>

namespace reel {
namespace {

/// Along `dim`, slice i of the result is slice source(i) of `x`.
template <class Source>
Tensor select_slices(const Tensor& x, int64_t dim, int64_t count, const Source& source) {
  std::vector<int64_t> index(checked_numel({count}));
  for (int64_t i = 0; i < count; ++i) index[i] = source(i);
  return index_select(x, dim, tensor(index));
}

int64_t wrapped(int64_t i, int64_t size) { return (i % size + size) % size; }

Tensor pad_along(const Tensor& x, int64_t dim, int64_t before, int64_t after, const PadOptions& options) {
  const int64_t size = x.size(dim);
  const int64_t widest = std::max(before, after);
  if (std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0) + size < 0) {
    throw Error("pad: widths {} and {} cut more than dimension {} of shape {} has", before, after, dim, x.shape());
  }
  // In these two modes a negative width cuts first, and what is left is then padded.
  if (std::min(before, after) < 0 && (options.mode == Padding::constant || options.mode == Padding::circular)) {
    const Tensor cut = slice(x, dim, std::max<int64_t>(-before, 0), size + std::min<int64_t>(after, 0));
    return pad_along(cut, dim, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0), options);
  }
  if (options.mode == Padding::constant) {
    const auto border = [&](int64_t width) { return full(resized(x.shape(), dim, width), options.value, x.type()); };
    return cat({border(before), x, border(after)}, dim);
  }
  if (size == 0 || (options.mode == Padding::reflect && widest >= size)) {
    throw Error("pad: dimension {} of shape {} has too few elements for a width of {}", dim, x.shape(), widest);
  }
  return select_slices(x, dim, before + size + after, [&](int64_t i) {
    i -= before;
    if (options.mode == Padding::reflect) return i < size ? std::abs(i) : 2 * (size - 1) - i;
    return options.mode == Padding::circular ? wrapped(i, size) : std::clamp<int64_t>(i, 0, size - 1);
  });
}

}  // namespace

Tensor flip(const Tensor& x, const Dims& dims) {
  const OpCall call(x);
  Tensor y = unchanged("flip", x);
  std::array<bool, Shape::max_size> is_flipped{};
  for (int64_t given : dims.list) {
    const int64_t dim = resolve_dim("flip", given, x.shape());
    if (is_flipped[dim]) throw Error("flip: dimension {} is named twice in {}", dim, dims.list);
    is_flipped[dim] = true;
    y = index_select(y, dim, arange(x.size(dim) - 1, -1, -1));
  }
  return y;
}

Tensor roll(const Tensor& x, int64_t shift, int64_t dim) {
  const OpCall call(x);
  const int64_t size = x.shape()[resolve_dim("roll", dim, x.shape())];
  return select_slices(x, dim, size, [&](int64_t i) { return wrapped(i - shift % size, size); });
}

Tensor tile(const Tensor& x, const Shape& counts) {
  const OpCall call(x);
  Tensor y = unchanged("tile", x);
  while (y.dim() < counts.size()) y = unsqueeze(y, 0);
  for (int64_t dim = y.dim() - counts.size(); int64_t count : counts) {
    if (count < 0) throw Error("tile: the counts {} have a negative one", counts);
    const int64_t size = y.size(dim);
    if (count != 1) y = select_slices(y, dim, checked_numel({size, count}), [&](int64_t i) { return i % size; });
    ++dim;
  }
  return y;
}

Tensor repeat_interleave(const Tensor& x, int64_t count, int64_t dim) {
  const OpCall call(x);
  const int64_t size = x.shape()[resolve_dim("repeat_interleave", dim, x.shape())];
  if (count < 0) throw Error("repeat_interleave: the count must be at least 0, not {}", count);
  return select_slices(x, dim, checked_numel({size, count}), [&](int64_t i) { return i / count; });
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t a, int64_t b) {
  const OpCall call(x);
  a = resolve_dim("diagonal", a, x.shape());
  b = resolve_dim("diagonal", b, x.shape());
  if (a == b) throw Error("diagonal: dimension {} is named twice", a);
  Shape order;
  for (int64_t d = 0; d < x.dim(); ++d) {
    if (d != a && d != b) order.push_back(d);
  }
  order.push_back(a);
  order.push_back(b);
  const Tensor matrices = slice(permute(x, order), offset < 0 ? -2 : -1, std::abs(offset));
  const int64_t rows = matrices.size(-2);
  const int64_t columns = matrices.size(-1);
  return index_select(flatten(matrices, -2), -1, arange(std::min(rows, columns)) * (columns + 1));
}

Tensor pad(const Tensor& x, const std::vector<int64_t>& widths, const PadOptions& options) {
  const OpCall call(x);
  if (widths.size() % 2 != 0 || std::ssize(widths) > 2 * x.dim()) {
    throw Error("pad: the widths {} are not pairs for the last dimensions of shape {}", widths, x.shape());
  }
  Tensor y = unchanged("pad", x);
  for (int64_t k = 0; k < std::ssize(widths); k += 2) {
    if (widths[k] != 0 || widths[k + 1] != 0) y = pad_along(y, x.dim() - 1 - k / 2, widths[k], widths[k + 1], options);
  }
  return y;
}

}  // namespace reel
