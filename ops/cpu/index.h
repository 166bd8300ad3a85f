#pragma once

#include <reel/core/tensor.h>

#include <optional>

namespace reel::kernels {

/// Of i64 read as unsigned, so that a negative one is greater than any size. Of none, it is 0.
uint64_t greatest_unsigned(const Tensor& index);

/// The first of the i64 `index` that is neither in [0, bound) nor `exempt`.
std::optional<int64_t> first_out_of_range(const Tensor& index, int64_t bound, std::optional<int64_t> exempt = {});

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

/// x[i] = x[index[i]], all at once, for floats [rows, positions, width] with a contiguous last dimension.
void select_in_place(const Tensor& x, const Tensor& index);

/// Adds into the contiguous `out`, in the order of `index`.
void index_add(const Tensor& out, int64_t dim, const Tensor& index, const Tensor& source);

/// The elements of `x`, of any layout, at some row-major positions: a contiguous i64 vector.
Tensor take(const Tensor& x, const Tensor& positions);

/// The row-major positions at which a tensor of any layout is not 0.
Tensor nonzero_positions(const Tensor& x);

/// Rising row-major positions [count] -> indices [count, rank]
Tensor unravel(const Tensor& positions, const Shape& shape);

/// For each of `uniform` [..., count], which lie in [0, 1), the first class whose cumulative sum is above that share of
/// its row's total. sums [..., classes]. Both are contiguous f64.
Tensor draw_by_sums(const Tensor& sums, const Tensor& uniform);

}  // namespace reel::kernels
