#pragma once

#include <reel/core/number.h>
#include <reel/ops/reduce.h>

#include <vector>

// Copies of a tensor's elements in another order, or repeated, or within a border.
namespace reel {

Tensor flip(const Tensor& x, const Dims& dims);

/// Moves each element `shift` places on along `dim`; those that pass the end come back at the start.
Tensor roll(const Tensor& x, int64_t shift, int64_t dim);

/// Lays copies of `x` side by side. The counts are for the last dimensions; with more of them, `x` gains dimensions.
Tensor tile(const Tensor& x, const Shape& counts);

/// Each slice along `dim`, `count` times in a row.
Tensor repeat_interleave(const Tensor& x, int64_t count, int64_t dim);

/// Takes a diagonal of dimensions `a` and `b`: the main one, or the one `offset` above it. Those two dimensions are
/// removed, and the diagonal becomes the last.
Tensor diagonal(const Tensor& x, int64_t offset = 0, int64_t a = 0, int64_t b = 1);

enum class Padding { constant, reflect, replicate, circular };

struct PadOptions {
  Padding mode = Padding::constant;
  detail::Number value = 0;
};

/// `widths` are {before, after} for the last dimension, then for the one before it, and so on. A negative width cuts.
Tensor pad(const Tensor& x, const std::vector<int64_t>& widths, const PadOptions& options = {});

}  // namespace reel
