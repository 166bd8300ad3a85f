#pragma once

#include <reel/core/tensor.h>

// The softmax and its logarithm along a dimension other than the last, such as the channels of an image.
namespace reel::kernels {

/// One thread's piece of the work: some neighbouring columns.
struct ColumnStrip {
  static constexpr int64_t widest = 256;

  const void* first;   ///< x, or the upstream gradient
  const void* second;  ///< null, or the result whose gradient is wanted
  void* out;
  int64_t rows, columns, stride;
  bool is_log;

  int64_t end() const { return rows * stride; }
};

/// Whether these kernels suit a shape. They need enough columns to fill vectors, and keep their sums in the dtype.
bool suits_column_softmax(const Shape& shape, int64_t dim);

Tensor column_softmax(const Tensor& x, int64_t dim, bool is_log);
Tensor column_softmax_gradient(const Tensor& g, const Tensor& y, int64_t dim, bool is_log);

}  // namespace reel::kernels
