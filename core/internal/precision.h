#pragma once

#include <reel/core/precision.h>

namespace reel {

constexpr bool is_quantized(Precision precision) {
  return precision == Precision::int8 || precision == Precision::int4;
}

/// The fewest outputs of a weight that is packed. Fewer would leave most of a panel empty.
constexpr int64_t narrowest_weight = 5;

/// Two kinds of weight keep 8 bits in place of 4, for a large share of the accuracy: small ones, such as the keys' and
/// values' of grouped attention, and the layer over a vocabulary.
Precision precision_for_weight(Precision asked, int64_t outputs, int64_t inputs);

/// The precision for the gradients of an op that runs now.
Precision backward_precision();

}  // namespace reel
