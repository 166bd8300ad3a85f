#pragma once

#include <reel/core/dtype.h>

// The inner loops of channel_norm.h, on one thread. They compute in f64.
namespace reel::kernels {

/// A matrix of f32 or f64 whose cells, which are its rows or its columns, each have their own coefficients and sums.
struct Cells {
  DType dtype;
  bool are_columns;
  int64_t rows, columns, stride;
  const void* x;
  const void* g;  ///< laid out as `x`, or null
};

/// With d = x - pivot, and u = g or else d: the sum of u, and that of u d, in each cell.
void sum_cells(const Cells& cells, const double* pivots, double* sums, double* products);

/// y = a x + b + c g, with a, b and c for each cell. Without g, c is not read.
void combine_cells(const Cells& cells, const double* a, const double* b, const double* c, void* y);

}  // namespace reel::kernels
