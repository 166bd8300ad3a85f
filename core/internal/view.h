#pragma once

#include <reel/core/cpu/basic.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/geometry.h>

// Views that check nothing and record nothing, for ops and kernels to build on.
namespace reel::view {

inline Tensor strided(const Tensor& x, const Shape& shape, const Shape& strides, int64_t offset = 0) {
  return detail::Access::view(x, shape, strides, offset);
}

/// Copies when `x` is not contiguous.
inline Tensor reshaped(const Tensor& x, const Shape& shape) {
  return strided(kernels::dense(x), shape, contiguous_strides(shape));
}

inline Tensor permuted(const Tensor& x, const Shape& order) {
  Shape shape = order;
  Shape strides = order;
  for (int64_t d = 0; d < order.size(); ++d) {
    shape[d] = x.shape()[order[d]];
    strides[d] = x.strides()[order[d]];
  }
  return strided(x, shape, strides);
}

inline Tensor transposed(const Tensor& x, int64_t a, int64_t b) {
  Shape shape = x.shape();
  Shape strides = x.strides();
  std::swap(shape[a], shape[b]);
  std::swap(strides[a], strides[b]);
  return strided(x, shape, strides);
}

/// Swaps the last two dimensions.
inline Tensor transposed(const Tensor& x) { return transposed(x, x.dim() - 2, x.dim() - 1); }

inline Tensor sliced(const Tensor& x, int64_t dim, int64_t start, int64_t count, int64_t step = 1) {
  const int64_t stride = x.strides()[dim];
  return strided(x, resized(x.shape(), dim, count), resized(x.strides(), dim, stride * step), stride * start);
}

/// Its stride is negative, so it must not leave the op that makes it.
inline Tensor flipped(const Tensor& x, int64_t dim) { return sliced(x, dim, x.shape()[dim] - 1, x.shape()[dim], -1); }

/// The dimensions of `x`, from the greatest stride to the least. One that is expanded or flipped has no such place, so
/// then they stay in their own order.
Shape memory_order(const Tensor& x);

/// The stride of `x` along dimension `dim` of the `rank` dimensions that it is broadcast to.
inline int64_t broadcast_stride(const Tensor& x, int64_t dim, int64_t rank) {
  const int64_t own = dim - (rank - x.dim());
  return own < 0 || x.shape()[own] == 1 ? 0 : x.strides()[own];
}

inline Tensor expanded(const Tensor& x, const Shape& shape) {
  Shape strides = shape;
  for (int64_t d = 0; d < shape.size(); ++d) strides[d] = broadcast_stride(x, d, shape.size());
  return strided(x, shape, strides);
}

}  // namespace reel::view
