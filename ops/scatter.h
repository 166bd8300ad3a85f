#pragma once

#include <reel/core/tensor.h>

// Ops with an i64 index for each element. An index that is out of range, or negative, is an error that names it.
namespace reel {

/// Has the shape of `index`. For dim = 1, y[i][j] = x[i][index[i][j]].
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);

/// The inverse of gather. For dim = 1, y is a copy of `x` with y[i][index[i][j]] = source[i][j]. If several values go
/// to one place, the last stays, and only it gets a gradient. `source` is a scalar, or at least as large as `index`.
Tensor scatter(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// The same, with += in place of =.
Tensor scatter_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

enum class ScatterReduction { sum, prod, mean, amax, amin };

struct ScatterOptions {
  bool include_self = true;  ///< if false, an element of `x` counts only where no value is sent
};

/// The same, with any reduction of the floats that meet at one place. Ties share the gradient equally.
Tensor scatter_reduce(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
                      ScatterReduction reduction, const ScatterOptions& options = {});

/// A softmax down each column of x [rows, ...], among the rows of one segment, such as the edges that reach one node.
/// segments [rows] are from 0 to `count` - 1, in any order. A segment that is all -inf gives zeros.
Tensor segment_softmax(const Tensor& x, const Tensor& segments, int64_t count);

}  // namespace reel
