#pragma once

#include <reel/core/tensor.h>

// Ops that take or return i64 indices. An index that is out of range, or negative, is an error that names it.
namespace reel {

/// index [n] -> the slices of `x` at those positions along `dim`, in that order
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

/// `x`, with slice i of `source` added to its slice index[i] along `dim`.
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// Has the shape of `index`. For dim = 1, y[i][j] = x[i][index[i][j]].
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);

/// The inverse of gather. For dim = 1, y is a copy of `x` with y[i][index[i][j]] = source[i][j]. If several values go
/// to one place, the last stays, and only it gets a gradient. `source` is a scalar, or at least as large as `index`.
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// The same, with += in place of =.
Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// ids [...], weight [count, size] -> [..., size]
Tensor embedding(const Tensor& ids, const Tensor& weight);

/// ids [...] -> i64 [..., classes], with a 1 at each id
Tensor one_hot(const Tensor& ids, int64_t classes);

/// The elements at which `mask`, broadcast to `x`, is true, as a vector.
Tensor masked_select(const Tensor& x, const Tensor& mask);

/// [count, dimensions]: the index of each element that is not 0, in row-major order
Tensor nonzero(const Tensor& x);

}  // namespace reel
