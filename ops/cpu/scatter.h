#pragma once

#include <reel/core/tensor.h>

// Kernels with an index for each element. `index` has the rank of `x`, and is no larger than it but along `dim`. They
// check each index as they go, and name `op` if one is out of range.
namespace reel::kernels {

Tensor gather(const char* op, const Tensor& x, int64_t dim, const Tensor& index);

/// How a value joins the element that it is sent to. All but `assign` take floats, and a NaN wins `max` and `min`.
enum class Joining { assign, add, multiply, max, min };

/// Changes `x` in place, in the order of `dim`. `source` broadcasts to `index`.
void scatter(const char* op, Joining joining, const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// A gather that zeroes each element of `x` as it takes it, from the end of `dim` back. This is the adjoint of
/// assigning: only the last value that was sent to a place gets its gradient.
Tensor withdraw(const char* op, const Tensor& x, int64_t dim, const Tensor& index);

}  // namespace reel::kernels
