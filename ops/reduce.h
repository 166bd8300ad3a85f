#pragma once

#include <reel/core/tensor.h>

// Reductions. With `keepdim`, the reduced dimensions stay, with size 1. Sums are accumulated in f64.
namespace reel {

/// One dimension, a list of them, or by default all. Negative ones count from the end.
struct Dims {
  Dims() = default;
  Dims(int64_t dim) : list{dim} {}
  Dims(detail::NotAnInteger auto) = delete;
  Dims(std::initializer_list<int64_t> dims) : list(dims) {}
  Dims(const std::vector<int64_t>& dims) : list(dims) {}

  Shape list;
};

/// Booleans sum to i64.
Tensor sum(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor mean(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

/// The Euclidean norm. It does not overflow on the way, and its gradient at 0 is 0.
Tensor norm(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

/// (sum of |x|^p)^(1 / p), for a p above 0, or infinity for the greatest |x|.
Tensor vector_norm(const Tensor& x, double p, const Dims& dims = {}, bool keepdim = false);

/// Any NaN makes the result NaN. Ties share the gradient equally. Reducing over no elements is an error.
Tensor amax(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor amin(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
inline Tensor max(const Tensor& x) { return amax(x); }
inline Tensor min(const Tensor& x) { return amin(x); }

/// Whether any, or every, element differs from 0.
Tensor any(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor all(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

/// If every element is -inf, the result is -inf and the gradient is 0.
Tensor logsumexp(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

struct VarianceOptions {
  double correction = 1;  ///< the divisor is count - correction
  bool keepdim = false;
};

Tensor var(const Tensor& x, const Dims& dims = {}, const VarianceOptions& options = {});

/// PyTorch's std. Where the elements are all equal, its gradient is 0.
Tensor stddev(const Tensor& x, const Dims& dims = {}, const VarianceOptions& options = {});

Tensor prod(const Tensor& x, const Dims& dims = {}, bool keepdim = false);

}  // namespace reel
