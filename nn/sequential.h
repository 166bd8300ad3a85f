#pragma once

#include <reel/ops/transforms.h>

#include <type_traits>

namespace reel::nn {

/// A copy of a layer, a lambda or a function, from one tensor to another.
struct Layer : Function {
  Layer(Tensor (*function)(const Tensor&)) : Function(function) {}  // picks Reel's tanh from among its overloads

  template <class F, std::enable_if_t<std::is_invocable_r_v<Tensor, const F&, const Tensor&>, int> = 0>
  Layer(F layer) : Function(std::move(layer)) {}
};

/// Applies layers in turn. With each one's position for its scope, as in `scope / 0`, the names are PyTorch's.
struct Sequential {
  Sequential() = default;
  Sequential(std::initializer_list<Layer> layers) : layers(layers) {}

  Tensor operator()(Tensor x) const {
    for (const Layer& layer : layers) x = layer(x);
    return x;
  }

  std::vector<Layer> layers;
};

}  // namespace reel::nn
