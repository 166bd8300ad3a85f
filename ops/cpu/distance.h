#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

/// The rows of `b` are taken this many at a time.
constexpr int64_t panel_points = 64;

/// a [count, n, size], b [count, m, size] -> [count, n, m]. It sums the squares of the differences themselves: through
/// a matrix product, a short distance would lose most of its digits.
Tensor euclidean_distances(const Tensor& a, const Tensor& b);

}  // namespace reel::kernels
