#pragma once

#include <reel/ops/cpu/resample.h>

namespace reel {

/// Applies `map` along `dim` of images, and records it as `op`.
Tensor resampled(const char* op, const Tensor& images, int64_t dim, kernels::Resampling map);

}  // namespace reel
