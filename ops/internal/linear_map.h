#pragma once

#include <reel/core/tensor.h>

#include <functional>

namespace reel {

/// Computes a new tensor by kernels alone, and records nothing.
using KernelMap = std::function<Tensor(const Tensor&)>;

/// Records `forward(x)`, which is linear in `x`. It and its adjoint are each other's derivatives, to any order.
Tensor linear_map(const char* op, const Tensor& x, const KernelMap& forward, const KernelMap& adjoint);

}  // namespace reel
