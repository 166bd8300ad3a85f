#pragma once

#include <reel/core/function.h>

namespace reel::nn {

/// Applies layers in turn. Give them the scopes `scope / 0`, `scope / 1` and so on to get PyTorch's parameter names.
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
