#pragma once

#include <reel/core/tensor.h>

// Ops that follow or find i64 positions. A position out of range, a negative one included, is an error that names it.
namespace reel {

/// The slices of `x` along `dim` that index [n] names, in its order.
Tensor index_select(const Tensor& x, int64_t dim, const Tensor& index);

/// `x`, with slice i of `source` added to its slice index[i] along `dim`.
Tensor index_add(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source);

/// Has the shape of `index`. For dim = 1, y[i][j] = x[i][index[i][j]].
Tensor gather(const Tensor& x, int64_t dim, const Tensor& index);

/// ids [...], weight [count, size] -> [..., size]
Tensor embedding(const Tensor& ids, const Tensor& weight);

struct TopK {
  Tensor values;
  Tensor indices;
};

/// The k greatest along `dim`, in descending order. A NaN counts as the greatest, and of equals the first comes first.
TopK topk(const Tensor& x, int64_t k, int64_t dim = -1);

/// topk(log_softmax(x, -1), k), reading `x` once and storing nothing else.
TopK topk_log_softmax(const Tensor& x, int64_t k);

/// The position of the first greatest along `dim`.
Tensor argmax(const Tensor& x, int64_t dim, bool keepdim = false);

}  // namespace reel
