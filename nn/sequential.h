#pragma once

#include <reel/core/function.h>
#include <reel/core/parameters.h>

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

/// `count` layers, under PyTorch's names for a ModuleList: layer i is `Layer(scope / i, arguments...)`.
template <class Layer, class... Arguments>
std::vector<Layer> make_layers(const Scope& scope, int64_t count, const Arguments&... arguments) {
  std::vector<Layer> layers;
  // Not reserved: a count from a damaged file must meet the store's limit before it takes any memory.
  for (int64_t i = 0; i < count; ++i) layers.emplace_back(scope / i, arguments...);  // NOLINT(performance-*)
  return layers;
}

}  // namespace reel::nn
