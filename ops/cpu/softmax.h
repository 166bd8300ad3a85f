#pragma once

#include <reel/core/tensor.h>

// Kernels that exponentiate the rows of a tensor, along its last dimension.
namespace reel::kernels {

Tensor softmax(const Tensor& x);
Tensor log_softmax(const Tensor& x);

/// y * (g - sum(g * y))
Tensor softmax_gradient(const Tensor& g, const Tensor& y);

/// g - exp(y) * sum(g), or 0 in a row that is all -inf
Tensor log_softmax_gradient(const Tensor& g, const Tensor& y);

/// The softmax and its gradient on one thread, in place of `x` and of `g`. The rows are `stride` apart.
template <class T>
void softmax_in_place(T* x, int64_t rows, int64_t size, int64_t stride);
template <class T>
void softmax_gradient_in_place(T* g, const T* y, int64_t rows, int64_t size, int64_t stride);

struct CrossEntropy {
  double smoothing;
  int64_t ignored;
};

struct Losses {
  Tensor losses;       ///< [rows]
  Tensor normalisers;  ///< [rows, 2] of f64: the shift, and the sum of the shifted exponentials
};

/// logits [rows, classes], targets [rows]
Losses cross_entropy(const Tensor& logits, const Tensor& targets, CrossEntropy options);

/// g [rows] -> [rows, classes]
Tensor cross_entropy_gradient(const Tensor& g, const Tensor& logits, const Tensor& targets, const Tensor& normalisers,
                              CrossEntropy options);

/// Both at once, with no target ignored: fills `losses` [rows], and turns the logits into their gradient under g
/// [rows]. Without `g` it leaves them spoilt. All are contiguous.
void cross_entropy_in_place(const Tensor& logits, const Tensor& targets, const Tensor& g, double smoothing,
                            const Tensor& losses);

/// The same for `consistency_loss`. Rows 2i and 2i + 1 are the two passes of one target, and have the same g. Each
/// row's loss is its cross-entropy plus alpha / 4 times the pair's two divergences.
void consistency_in_place(const Tensor& logits, const Tensor& targets, const Tensor& g, double smoothing, double alpha,
                          const Tensor& losses);

}  // namespace reel::kernels
