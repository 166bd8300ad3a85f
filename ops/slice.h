#pragma once

#include <reel/core/tensor.h>

#include <vector>

// Taking tensors apart, as views, and joining them. Negative dimensions and positions count from the end.
namespace reel {

/// Python's x[start:end:step] along `dim`: positions out of range are clamped. The step is positive.
Tensor slice(const Tensor& x, int64_t dim, int64_t start, int64_t end = INT64_MAX, int64_t step = 1);

/// Position `index` of `dim`, without that dimension.
Tensor select(const Tensor& x, int64_t dim, int64_t index);

/// Every `select` along `dim`.
std::vector<Tensor> unbind(const Tensor& x, int64_t dim = 0);

/// At most `count` slices, each of size ceil(x.size(dim) / count). The last may be shorter.
std::vector<Tensor> chunk(const Tensor& x, int64_t count, int64_t dim = 0);

/// Slices of these sizes, which add up to that of `dim`.
std::vector<Tensor> split(const Tensor& x, const std::vector<int64_t>& sizes, int64_t dim = 0);

/// Joins along an existing dimension.
Tensor cat(TensorList tensors, int64_t dim = 0);

/// Joins along a new dimension.
Tensor stack(TensorList tensors, int64_t dim = 0);

}  // namespace reel
