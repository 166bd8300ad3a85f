#pragma once

#include <reel/core/tensor.h>

// Ops that rank, search and count elements. A NaN counts as the greatest, and equal elements keep their order.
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

struct SearchsortedOptions {
  bool right = false;  ///< a value goes after the elements that equal it, and not before them
};

/// Where each value would go in its row. `sorted` is [n] for values of any shape, or [..., n] for values [..., count].
Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchsortedOptions& options = {});

struct Unique {
  Tensor values;   ///< the distinct elements, in ascending order. No NaN equals another
  Tensor inverse;  ///< in the shape of the input: each element's position in `values`
  Tensor counts;   ///< how often each value occurs
};

Unique unique(const Tensor& x);

struct BincountOptions {
  Tensor weights{};  ///< floats [n], which are summed in place of ones
  int64_t minlength = 0;
};

/// ids [n] of i64, from 0 up -> how often each number occurs, up to the greatest
Tensor bincount(const Tensor& ids, const BincountOptions& options = {});

// Rejects calls such as sort(x, true), where a bool would be taken for `dim`.
template <detail::NotAnInteger T>
Ranked sort(const Tensor&, T) = delete;
template <detail::NotAnInteger T>
Tensor argsort(const Tensor&, T) = delete;
template <detail::NotAnInteger T>
Ranked topk(const Tensor&, int64_t, T) = delete;

}  // namespace reel
