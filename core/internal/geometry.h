#pragma once

#include <reel/core/tensor.h>

// Arithmetic on shapes. `op` is the name under which an error is reported.
namespace reel {

/// Checks `dim` and counts a negative one from the end. `added` is how many dimensions the op will add to `shape`.
int64_t resolve_dim(const char* op, int64_t dim, const Shape& shape, int64_t added = 0);

/// The number of elements of a shape that a caller gave. Throws if a size is negative or the product is too large.
int64_t checked_numel(const Shape& shape);

Shape contiguous_strides(const Shape& shape);
Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);
void check_broadcasts_to(const char* op, const Shape& from, const Shape& to);

/// `shape` with another size in dimension `dim`.
inline Shape resized(Shape shape, int64_t dim, int64_t size) {
  shape[dim] = size;
  return shape;
}

/// The sizes of dimensions [first, last).
inline Shape sizes_between(const Shape& shape, int64_t first, int64_t last) {
  return Shape(shape.begin() + first, shape.begin() + last);
}

/// [batch..., rows, columns]
inline Shape with_matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

/// The leading dimensions of matrices [batch..., rows, columns].
inline Shape batch_of(const Tensor& x) { return sizes_between(x.shape(), 0, x.dim() - 2); }

/// A shape seen as [outer, size, inner] around one dimension.
struct Around {
  int64_t outer;
  int64_t size;
  int64_t inner;

  Around(const Shape& shape, int64_t dim)
      : outer(sizes_between(shape, 0, dim).numel()),
        size(shape[dim]),
        inner(sizes_between(shape, dim + 1, shape.size()).numel()) {}
};

}  // namespace reel
