#include <fmt/ranges.h>
#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/index.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <algorithm>

namespace reel {

Tensor slice(const Tensor& x, int64_t dim, int64_t start, int64_t end, int64_t step) {
  const OpCall call(x);
  dim = resolve_dim("slice", dim, x.shape());
  if (step < 1) throw Error("slice: the step must be positive, not {}", step);
  const int64_t size = x.shape()[dim];
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size);
  end = std::clamp(end < 0 ? end + size : end, start, size);
  step = std::min(step, size + 1);
  const int64_t count = (end - start + step - 1) / step;
  return record("slice", {x}, view::sliced(x, dim, start, count, step), saving(), [=](Backward& b) {
    const Tensor g = b.grad();
    if (b.recording()) return b.add(0, index_add(zeros(b.shape(0), g.type()), dim, arange(start, end, step), g));
    const Tensor region = view::sliced(b.accumulator(0), dim, start, count, step);
    kernels::add(region, g, region);
  });
}

Tensor select(const Tensor& x, int64_t dim, int64_t index) {
  const OpCall call(x);
  const int64_t size = x.shape()[resolve_dim("select", dim, x.shape())];
  if (index < -size || index >= size) {
    throw Error("select: index {} is out of range for dimension {} of shape {}", index, dim, x.shape());
  }
  if (index < 0) index += size;
  return squeeze(slice(x, dim, index, index + 1), dim);
}

Tensor Tensor::operator[](int64_t index) const { return select(*this, 0, index); }

std::vector<Tensor> unbind(const Tensor& x, int64_t dim) {
  const OpCall call(x);
  std::vector<Tensor> parts(x.shape()[resolve_dim("unbind", dim, x.shape())]);
  for (int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = select(x, dim, i);
  return parts;
}

std::vector<Tensor> chunk(const Tensor& x, int64_t count, int64_t dim) {
  const OpCall call(x);
  if (count < 1) throw Error("chunk: the count must be positive, not {}", count);
  const int64_t size = x.shape()[resolve_dim("chunk", dim, x.shape())];
  if (size == 0) return split(x, std::vector<int64_t>(count, 0), dim);
  return split(x, (size - 1) / count + 1, dim);
}

void detail::chunk_evenly(const Tensor& x, int64_t dim, std::span<Tensor> parts) {
  const OpCall call(x);
  const int64_t count = std::ssize(parts);
  if (count == 0 || x.shape()[resolve_dim("chunk", dim, x.shape())] % count != 0) {
    throw Error("chunk: dimension {} of shape {} does not make {} equal parts", dim, x.shape(), count);
  }
  std::ranges::move(chunk(x, count, dim), parts.begin());
}

std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim) {
  const OpCall call(x);
  const int64_t whole = x.shape()[resolve_dim("split", dim, x.shape())];
  if (whole == 0 && size >= 0) return {slice(x, dim, 0)};
  if (size < 1) throw Error("split: the size must be positive, not {}", size);
  std::vector<Tensor> parts((whole - 1) / size + 1);
  for (int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = slice(x, dim, i * size, (i + 1) * size);
  return parts;
}

std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t dim) {
  const OpCall call(x);
  const int64_t whole = x.shape()[resolve_dim("split", dim, x.shape())];
  std::vector<Tensor> parts;
  int64_t at = 0;
  for (int64_t size : sizes) {
    if (size < 0 || size > whole - at) break;
    parts.push_back(slice(x, dim, at, at + size));
    at += size;
  }
  if (parts.size() < sizes.size() || at < whole) {
    throw Error("split: sizes {} do not make up dimension {} of shape {}", sizes, dim, x.shape());
  }
  return parts;
}

Tensor cat(TensorList tensors, int64_t dim) {
  const OpCall call(tensors);
  if (tensors.size() == 0) throw Error("cat: there is no tensor to join");
  const Tensor& first = tensors[0];
  dim = resolve_dim("cat", dim, first.shape());
  std::vector<int64_t> starts{0};
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& x = tensors[i];
    if (x.dim() != first.dim() || resized(x.shape(), dim, first.shape()[dim]) != first.shape() ||
        x.type() != first.type()) {
      throw Error("cat: {} {} and {} {} may differ in dimension {} alone", first.dtype(), first.shape(), x.dtype(),
                  x.shape(), dim);
    }
    starts.push_back(starts.back() + x.shape()[dim]);
  }
  const Profiled profiled("cat");
  const Tensor y = empty(resized(first.shape(), dim, starts.back()), first.type());
  kernels::concatenate(tensors, dim, y);
  return record("cat", tensors, y, saving(), [dim, starts = std::move(starts)](Backward& b) {
    for (size_t i = 0; i + 1 < starts.size(); ++i) {
      if (b.needs(i)) b.add(i, slice(b.grad(), dim, starts[i], starts[i + 1]));
    }
  });
}

Tensor stack(TensorList tensors, int64_t dim) {
  const OpCall call(tensors);
  if (tensors.size() == 0) throw Error("stack: there is no tensor to join");
  dim = resolve_dim("stack", dim, tensors[0].shape(), 1);
  std::vector<Tensor> slabs(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].shape() != tensors[0].shape()) {
      throw Error("stack: shapes {} and {} differ", tensors[0].shape(), tensors[i].shape());
    }
    slabs[i] = unsqueeze(tensors[i], dim);
  }
  return cat(slabs, dim);
}

}  // namespace reel
