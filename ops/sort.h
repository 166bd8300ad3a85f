#pragma once

#include <reel/core/tensor.h>

// Ops that rank elements. A NaN counts as the greatest, and equal elements keep their order.
namespace reel {

struct Ranked {
  Tensor values;
  Tensor indices;
};

Ranked sort(const Tensor& x, int64_t dim = -1, bool descending = false);
Tensor argsort(const Tensor& x, int64_t dim = -1, bool descending = false);

/// The k greatest along `dim`, in descending order; or the k least, in ascending order.
Ranked topk(const Tensor& x, int64_t k, int64_t dim = -1, bool largest = true);

/// topk(log_softmax(x, -1), k), reading `x` once and storing nothing else.
Ranked topk_log_softmax(const Tensor& x, int64_t k);

/// The position of the first greatest, or least, along `dim`. Both choose a NaN if there is one.
Tensor argmax(const Tensor& x, int64_t dim, bool keepdim = false);
Tensor argmin(const Tensor& x, int64_t dim, bool keepdim = false);

// Rejects calls such as sort(x, true), where a bool would be taken for `dim`.
template <detail::NotAnInteger T>
Ranked sort(const Tensor&, T) = delete;
template <detail::NotAnInteger T>
Tensor argsort(const Tensor&, T) = delete;
template <detail::NotAnInteger T>
Ranked topk(const Tensor&, int64_t, T) = delete;

}  // namespace reel
