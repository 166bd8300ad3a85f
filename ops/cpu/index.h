#pragma once

#include <reel/core/tensor.h>

#include <optional>

namespace reel::kernels {

/// The first of the i64 `index` that is neither in [0, bound) nor `exempt`.
std::optional<int64_t> first_out_of_range(const Tensor& index, int64_t bound, std::optional<int64_t> exempt = {});

Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

/// x[i] = x[index[i]], all at once, for floats [rows, positions, width] with a contiguous last dimension.
void select_in_place(const Tensor& x, const Tensor& index);

/// Adds into the contiguous `out`, in the order of `index`.
void index_add(const Tensor& out, int64_t dim, const Tensor& index, const Tensor& source);

/// out[index[i]] = source[i], in order, on contiguous i64 vectors.
void index_copy(const Tensor& out, const Tensor& index, const Tensor& source);

/// The row-major positions at which a boolean tensor is true.
Tensor true_positions(const Tensor& mask);

}  // namespace reel::kernels
