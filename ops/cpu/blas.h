#pragma once

#include <cstdint>

// OpenBLAS, on the calling thread alone.
namespace reel::kernels::blas {

/// A matrix that is contiguous along its rows or, if `transposed`, along its columns.
template <class T>
struct Matrix {
  T* data;
  int64_t leading;  ///< the other stride
  bool transposed;

  int64_t row_stride() const { return transposed ? 1 : leading; }
  int64_t column_stride() const { return transposed ? leading : 1; }
  Matrix from(int64_t row, int64_t column) const {
    return {data + row * row_stride() + column * column_stride(), leading, transposed};
  }
};

/// c [m, n] = a [m, k] @ b [k, n], or += to accumulate. Sizes are positive and fit 32 bits; `c` is not transposed.
template <class T>
void multiply(int64_t m, int64_t n, int64_t k, Matrix<const T> a, Matrix<const T> b, Matrix<T> c, bool accumulate);

}  // namespace reel::kernels::blas
