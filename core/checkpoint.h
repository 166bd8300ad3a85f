#pragma once

#include <reel/core/function.h>

// Activation checkpointing (Chen et al. 2016): the tape drops what the function computes on the way to its results, and
// backward calls it again, with the same dropout masks and buffers. It may read parameters and other tensors. What it
// captures by reference must live, and stay the same, until backward; a second call that computes other values is an
// error.
namespace reel {

Tensor checkpoint(Function function, const Tensor& x);

std::vector<Tensor> checkpoint(std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function,
                               TensorList inputs);

}  // namespace reel
