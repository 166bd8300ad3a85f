#pragma once

#include <reel/core/tensor.h>

#include <array>
#include <span>
#include <vector>

// Taking tensors apart, as views, and joining them. Negative dimensions and positions count from the end.
namespace reel {
namespace detail {
void chunk_evenly(const Tensor& x, int64_t dim, std::span<Tensor> parts);
}

/// Python's x[start:end:step] along `dim`: positions out of range are clamped. The step is positive.
Tensor slice(const Tensor& x, int64_t dim, int64_t start, int64_t end = INT64_MAX, int64_t step = 1);

/// Position `index` of `dim`, without that dimension.
Tensor select(const Tensor& x, int64_t dim, int64_t index);

/// Every `select` along `dim`.
std::vector<Tensor> unbind(const Tensor& x, int64_t dim = 0);

/// At most `count` slices, each of size ceil(x.size(dim) / count). The last may be shorter.
std::vector<Tensor> chunk(const Tensor& x, int64_t count, int64_t dim = 0);

/// Exactly N equal slices, as in `auto [q, k, v] = chunk<3>(x, -1);`
template <size_t N>
std::array<Tensor, N> chunk(const Tensor& x, int64_t dim = 0) {
  std::array<Tensor, N> parts;
  detail::chunk_evenly(x, dim, parts);
  return parts;
}

/// Slices of this size. The last may be shorter.
std::vector<Tensor> split(const Tensor& x, int64_t size, int64_t dim = 0);

/// Slices of these sizes, which add up to that of `dim`.
std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t dim = 0);
inline std::vector<Tensor> split(const Tensor& x, std::initializer_list<int64_t> sizes, int64_t dim = 0) {
  return split(x, std::vector(sizes), dim);  // or a list of one would be taken for a size
}

/// Joins along an existing dimension.
Tensor cat(TensorList tensors, int64_t dim = 0);

/// Joins along a new dimension.
Tensor stack(TensorList tensors, int64_t dim = 0);

}  // namespace reel
