#pragma once

#include <reel/core/tensor.h>

#include <functional>
#include <type_traits>
#include <vector>

namespace reel {

/// Holds a copy of anything that maps one tensor to another: a layer, a lambda or a function.
struct Function : std::function<Tensor(const Tensor&)> {
  Function() = default;
  Function(Tensor (*op)(const Tensor&)) : function(op) {}  // picks Reel's tanh from among its overloads

  template <class F, std::enable_if_t<std::is_invocable_r_v<Tensor, const F&, const Tensor&>, int> = 0>
  Function(F callable) : function(std::move(callable)) {}
};

using FunctionOfMany = std::function<Tensor(const std::vector<Tensor>&)>;

}  // namespace reel
