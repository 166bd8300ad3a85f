#pragma once

#include <reel/core/random.h>
#include <reel/ops/arithmetic.h>

// Probability distributions, as in torch.distributions. Each holds a batch of them, whose parameters broadcast. A draw
// has the shape [shape..., batch..., event...]. `sample` gives constants, and `rsample` lets gradients through.
namespace reel::distributions {

class Normal {
 public:
  /// `scale` is the standard deviation, above 0. Two plain numbers make an f32 distribution.
  Normal(const Operand& loc, const Operand& scale);

  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }

  Tensor log_prob(const Tensor& value) const;
  Tensor entropy() const;
  Tensor sample(Generator& generator, const Shape& shape = {}) const;
  Tensor rsample(Generator& generator, const Shape& shape = {}) const;

 private:
  Tensor loc_, scale_;
  Shape batch_;
};

/// Give one of the two, as [..., n, n].
struct Covariance {
  Tensor covariance_matrix{};
  Tensor scale_tril{};  ///< its lower Cholesky factor, with a diagonal above 0
};

/// Its events are vectors [n].
class MultivariateNormal {
 public:
  MultivariateNormal(const Tensor& loc, const Covariance& covariance);

  const Tensor& loc() const { return loc_; }
  const Tensor& scale_tril() const { return scale_tril_; }

  Tensor log_prob(const Tensor& value) const;
  Tensor entropy() const;
  Tensor sample(Generator& generator, const Shape& shape = {}) const;
  Tensor rsample(Generator& generator, const Shape& shape = {}) const;

 private:
  Tensor loc_, scale_tril_;
  Shape batch_;
};

/// Give one of the two, as in `Categorical({.logits = x})`. As in PyTorch, a given probability is kept the dtype's
/// epsilon away from 0 and 1 where its logarithm is taken.
struct Chances {
  Tensor probs{};
  Tensor logits{};
};

/// Over the classes of the last dimension, as i64. The chances need not be normalized.
class Categorical {
 public:
  explicit Categorical(const Chances& chances);

  Tensor probs() const;
  const Tensor& logits() const { return logits_; }  ///< the logarithms of the probabilities

  Tensor log_prob(const Tensor& value) const;
  Tensor entropy() const;
  Tensor sample(Generator& generator, const Shape& shape = {}) const;

 private:
  friend Tensor kl_divergence(const Categorical& p, const Categorical& q);

  Tensor probs_;  // undefined unless they were given
  Tensor logits_;
};

/// Its draws are floats, 0 or 1. `log_prob` takes booleans too.
class Bernoulli {
 public:
  explicit Bernoulli(const Chances& chances);

  Tensor probs() const;
  const Tensor& logits() const { return logits_; }  ///< the logarithms of the odds

  Tensor log_prob(const Tensor& value) const;
  Tensor entropy() const;
  Tensor sample(Generator& generator, const Shape& shape = {}) const;

 private:
  friend Tensor kl_divergence(const Bernoulli& p, const Bernoulli& q);

  Tensor probs_;  // undefined unless they were given
  Tensor logits_;
};

/// The mean of log p(x) - log q(x) under p, for each pair of the two batches.
Tensor kl_divergence(const Normal& p, const Normal& q);
Tensor kl_divergence(const MultivariateNormal& p, const MultivariateNormal& q);
Tensor kl_divergence(const Categorical& p, const Categorical& q);
Tensor kl_divergence(const Bernoulli& p, const Bernoulli& q);

}  // namespace reel::distributions
