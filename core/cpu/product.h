#pragma once

#include <reel/core/tensor.h>

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace reel::kernels {

/// A matrix that is contiguous along its rows or, if `transposed`, along its columns.
template <class T>
struct Matrix {
  T* data;
  int64_t leading;  ///< the other stride
  bool transposed = false;

  int64_t row_stride() const { return transposed ? 1 : leading; }
  int64_t column_stride() const { return transposed ? leading : 1; }
  T* at(int64_t row, int64_t column) const { return data + row * row_stride() + column * column_stride(); }
  Matrix from(int64_t row, int64_t column) const { return {at(row, column), leading, transposed}; }
  Matrix flipped() const { return {data, leading, !transposed}; }
};

/// Where matrix `index` of x [..., rows, columns] starts, in elements. The leading dimensions count in row-major order.
inline int64_t offset_of_matrix(const Tensor& x, int64_t index) {
  int64_t offset = 0;
  for (int64_t d = x.dim() - 3; index > 0; --d) {
    if (d == 0) return offset + index * x.strides()[0];
    offset += index % x.shape()[d] * x.strides()[d];
    index /= x.shape()[d];
  }
  return offset;
}

/// c [m, n] = start + a [m, k] @ b [k, n], for one thread. The sizes are positive.
template <class T>
struct Product {
  int64_t m, n, k;
  Matrix<const T> a, b;   ///< `b` may be null where its panels are given
  Matrix<T> c;            ///< not transposed
  Matrix<const T> start;  ///< null for zeros, `c` itself to accumulate, or a bias with a stride of 0

  Product part(int64_t row, int64_t rows, int64_t column, int64_t columns) const {
    return {rows,
            columns,
            k,
            a.from(row, 0),
            b.data ? b.from(0, column) : b,
            c.from(row, column),
            start.data ? start.from(row, column) : start};
  }
};

/// Subnormal factors slow a product a hundredfold on some x86 CPUs, so they count as zero while this lives.
struct WithoutSubnormals {
#ifdef __x86_64__
  static constexpr unsigned flush_to_zero = 0x8000;
  static constexpr unsigned denormals_are_zero = 0x0040;

  WithoutSubnormals() { _mm_setcsr(callers_mode | flush_to_zero | denormals_are_zero); }
  ~WithoutSubnormals() { _mm_setcsr(callers_mode); }
  unsigned callers_mode = _mm_getcsr();
#endif
};

}  // namespace reel::kernels
