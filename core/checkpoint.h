#pragma once

#include <reel/core/function.h>

// Activation checkpointing (Chen et al. 2016): the tape drops the function's intermediate results, and backward calls
// the function again, with the same dropout masks and buffers. The function may read parameters and other tensors.
// Whatever it captures by reference must stay alive and unchanged until backward: it is an error if the second call
// computes different values.
namespace reel {

Tensor checkpoint(Function function, const Tensor& x);

std::vector<Tensor> checkpoint(std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function,
                               TensorList inputs);

}  // namespace reel
