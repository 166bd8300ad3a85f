#pragma once

#include <reel/ops/cpu/activation.h>

namespace reel {

/// An activation's derivative, written in ops: the gradient of its input, from that of its output and what it saved.
using GradientInOps = Tensor (*)(const Tensor& g, const Tensor& saved, kernels::Activation f);

/// An op whose value and first derivative take one pass each. Higher derivatives go through `gradient`.
Tensor activated(const char* name, kernels::Activation f, const Tensor& x, GradientInOps gradient);

}  // namespace reel
