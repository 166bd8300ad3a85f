#pragma once

#include <reel/core/tensor.h>

namespace reel::kernels {

/// y[i] = factors[i] * y[i - 1] + terms[i] along `dim`, or with i + 1 from the end. The first factor is not read, and
/// factors that are left out are 1. Without terms, it is the running product of the factors. Of floats or i64.
Tensor scan(const Tensor& factors, const Tensor& terms, int64_t dim, bool from_the_end);

/// log(cumsum(exp(x)))
Tensor log_sum_scan(const Tensor& x, int64_t dim);

}  // namespace reel::kernels
