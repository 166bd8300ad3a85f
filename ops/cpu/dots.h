#pragma once

#include <reel/core/cpu/product.h>

namespace reel::kernels {

// A product that is within either of these is quicker as dot products than with a transposed factor packed.
constexpr int64_t most_dot_rows = 12;
constexpr int64_t most_dot_columns = 4;

/// A product as dot products, for one so thin that packing would not pay. Both factors are contiguous along k.
void multiply_by_dots(const Product<float>& p);
void multiply_by_dots(const Product<double>& p);

}  // namespace reel::kernels
