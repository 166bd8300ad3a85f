#pragma once

#include <reel/core/tensor.h>

// A NaN counts as the greatest, and equal elements keep their order.
namespace reel::kernels {

/// x [..., n] -> the positions of each row's elements, in order [..., n]
Tensor sorted_indices(const Tensor& x, bool descending);

/// sorted [rows, n], values [rows, count] -> how many of its row come before each value or, with `right`, not after it
Tensor search_sorted(const Tensor& sorted, const Tensor& values, bool right);

/// ids [n] of i64, each from 0 to `size` - 1 -> how often each occurs [size]
Tensor count_ids(const Tensor& ids, int64_t size);

}  // namespace reel::kernels
