#pragma once

#include <reel/ops/cpu/product.h>

namespace reel::kernels {

/// A product as dot products, for one so thin that packing would not pay. Both factors are contiguous along k.
void multiply_by_dots(const Product<float>& p);
void multiply_by_dots(const Product<double>& p);

}  // namespace reel::kernels
