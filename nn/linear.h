#pragma once

#include <reel/core/parameters.h>

namespace reel::nn {

struct LinearOptions {
  bool bias = true;
  Tensor tied_weight{};  ///< a parameter [out, in] to share, such as an embedding's weight
  Initializer init{};    ///< of the weight
};

/// x [..., in] -> x weight^T + bias [..., out]. By default both start uniform within 1 / sqrt(in).
struct Linear {
  Linear(const Scope& scope, int64_t in, int64_t out, const LinearOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Tensor weight;  ///< [out, in]
  Tensor bias;    ///< [out], or undefined
};

}  // namespace reel::nn
