#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

/// x [..., n] -> the positions of each row's greatest [..., k], in order
Tensor top_indices(const Tensor& x, int64_t k);

/// x [..., n] -> the greatest of each row's log-softmax [..., k], and their positions
std::pair<Tensor, Tensor> top_log_softmax(const Tensor& x, int64_t k);

}  // namespace reel::kernels
