#pragma once

#include <reel/core/dtype.h>

// The inner loops of channel_norm.h, on one thread.
namespace reel::kernels {

/// A matrix of f32 or f64 whose cells, which are its rows or its columns, each have their own coefficients and sums.
struct Cells {
  static constexpr int64_t most_column_cells = 512;

  DType dtype;
  bool are_columns;
  int64_t rows, columns, stride;
  const void* x;
  const void* g;  ///< laid out as `x`, or null
};

/// With d = x - pivot, and u = g or else d: the sum of u, and that of u d, in each cell. It computes in f64.
void sum_cells(const Cells& cells, const double* pivots, double* sums, double* products);

/// y = a (x - centre) + b, with the three for each cell. Once x is centred, its own dtype is accurate enough.
void scale_cells(const Cells& cells, const double* a, const double* centres, const double* b, void* y);

/// y = a x + b + c g, in f64.
void combine_cells(const Cells& cells, const double* a, const double* b, const double* c, void* y);

}  // namespace reel::kernels
