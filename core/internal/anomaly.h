#pragma once

#include <reel/core/internal/sweep.h>

namespace reel::detail {

inline constinit thread_local bool detecting_anomalies = false;

void check_forward(const char* op, TensorList inputs, std::span<const Tensor> outputs);

/// A `Sweep::Inspector`: runs a record's derivative, and throws if an input's gradient is then not finite.
void check_backward(Sweep& sweep, size_t record, FunctionRef<void()> differentiate);

}  // namespace reel::detail
