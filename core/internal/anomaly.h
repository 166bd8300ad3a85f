#pragma once

#include <reel/core/internal/sweep.h>

namespace reel::detail {

inline constinit thread_local bool detecting_anomalies = false;

void check_forward(const char* op, TensorList inputs, std::span<const Tensor> outputs);

/// A sweep's inspector.
void check_backward(Sweep& sweep, size_t record, FunctionRef<void()> differentiate);

}  // namespace reel::detail
