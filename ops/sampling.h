#pragma once

#include <reel/core/random.h>

namespace reel {

/// weights [..., classes] -> [..., count] of i64: classes, drawn in proportion to their weights
Tensor multinomial(const Tensor& weights, int64_t count, Generator& generator, bool replacement = false);

}  // namespace reel
