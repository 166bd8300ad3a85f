#pragma once

#include <reel/core/function.h>

namespace reel::nn {

/// Applies layers in turn. With each one's position for its scope, as in `scope / 0`, the names are PyTorch's.
struct Sequential {
  Sequential() = default;
  Sequential(std::initializer_list<Function> layers) : layers(layers) {}

  Tensor operator()(Tensor x) const {
    for (const Function& layer : layers) x = layer(x);
    return x;
  }

  std::vector<Function> layers;
};

}  // namespace reel::nn
