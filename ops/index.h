#pragma once

#include <reel/core/tensor.h>
#include <reel/ops/scatter.h>

#include <optional>

// Ops that take or return i64 indices. An index that is out of range, or negative, is an error that names it.
namespace reel {

/// index [n] -> the slices of `x` at those positions along `dim`, in that order
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

/// `x`, with slice i of `source` added to its slice index[i] along `dim`.
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// ids [...], weight [count, size] -> [..., size]
/// The row `padding_idx`, which may count from the end, is read like any other but gets no gradient.
Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_idx = {});

/// ids [...] -> i64 [..., classes], with a 1 at each id
Tensor one_hot(const Tensor& ids, int64_t classes);

/// The elements at which `mask`, broadcast to `x`, is true, as a vector.
Tensor masked_select(const Tensor& x, const Tensor& mask);

/// [count, dimensions]: the index of each element that is not 0, in row-major order
Tensor nonzero(const Tensor& x);

}  // namespace reel
