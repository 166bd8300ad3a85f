#pragma once

#include <reel/core/tensor.h>

// One pass over a parameter, its gradient and its state, all contiguous. State that falls below the least normal float
// becomes 0, since a moment that decays for ever would otherwise slow every later step.
namespace reel::kernels {

struct SgdStep {
  double gradient_scale, weight_decay;
  double momentum, gradient_weight;  ///< velocity = momentum * velocity + gradient_weight * gradient
  bool nesterov;
  double lr;
};

/// `velocity` is undefined without momentum.
void sgd(const SgdStep& step, const Tensor& parameter, const Tensor& gradient, const Tensor& velocity);

struct AdamStep {
  double gradient_scale, weight_decay;
  double parameter_scale;  ///< AdamW's decay
  double beta1, beta2, eps;
  double lr;
  int64_t count;  ///< from 1
};

void adam(const AdamStep& step, const Tensor& parameter, const Tensor& gradient, const Tensor& mean,
          const Tensor& mean_square);

struct RmsStep {
  double gradient_scale, weight_decay;
  double kept, taken;  ///< squares = kept * squares + taken * gradient^2
  double eps, lr;
  double momentum = 0;
};

/// RMSprop and Adagrad. `mean` and `velocity` may be undefined.
void rms(const RmsStep& step, const Tensor& parameter, const Tensor& gradient, const Tensor& squares,
         const Tensor& mean, const Tensor& velocity);

}  // namespace reel::kernels
