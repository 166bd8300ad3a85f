#pragma once

#include <reel/core/parameters.h>

namespace reel::nn {

struct LayerNormOptions {
  double eps = 1e-5;
  bool bias = true;
};

/// Normalises x [..., size] along its last dimension, then scales and shifts it.
struct LayerNorm {
  LayerNorm(const Scope& scope, int64_t size, const LayerNormOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Tensor weight;  ///< [size]
  Tensor bias;    ///< [size], or undefined
  double eps;
};

}  // namespace reel::nn
