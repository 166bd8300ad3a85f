#pragma once

#include <reel/core/parameters.h>
#include <reel/ops/convolution.h>

// The convolutional layers. <reel/ops/convolution.h> gives the shapes.
namespace reel::nn {

struct ConvLayerOptions {
  Sizes stride = 1;
  Sizes padding = 0;
  Sizes dilation = 1;
  int64_t groups = 1;
  Sizes output_padding = 0;  ///< of a transposed convolution
  bool bias = true;
  Initializer init{};  ///< of the weight; by default it and the bias are uniform within 1 / sqrt(fan-in)
};

template <int Rank, bool Transposed>
struct Conv {
  Conv(const Scope& scope, int64_t in, int64_t out, const Sizes& kernel, const ConvLayerOptions& options = {});
  Tensor operator()(const Tensor& x) const;

  Tensor weight;
  Tensor bias;  ///< [out], or undefined
  ConvOptions options;
};

using Conv1d = Conv<1, false>;
using Conv2d = Conv<2, false>;
using ConvTranspose1d = Conv<1, true>;
using ConvTranspose2d = Conv<2, true>;

}  // namespace reel::nn
