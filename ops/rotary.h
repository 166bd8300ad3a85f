#pragma once

#include <reel/core/tensor.h>

namespace reel {

struct RotaryEmbeddingOptions {
  bool interleaved = false;  ///< pairs are neighbours, and not one from each half of a head
};

/// Turns each pair (a, b) of each head into (a cos - b sin, b cos + a sin). `nn::RotaryPositions` makes the angles.
/// x [..., time, heads * 2 * pairs], and cosines and sines that broadcast to [..., time, pairs] -> the shape of x
Tensor rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines,
                        const RotaryEmbeddingOptions& options = {});

}  // namespace reel
