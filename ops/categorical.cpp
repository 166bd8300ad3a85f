// The discrete distributions of distributions.h.
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/ops/activation.h>
#include <reel/ops/cpu/index.h>
#include <reel/ops/distributions.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/draws.h>
#include <reel/ops/internal/losses.h>
#include <reel/ops/math.h>
#include <reel/ops/sampling.h>
#include <reel/ops/scatter.h>
#include <reel/ops/shape.h>
#include <reel/ops/softmax.h>

#include <cfloat>
#include <cmath>

namespace reel::distributions {
namespace {

/// The one that was given.
const Tensor& checked_chances(const char* op, const Chances& chances) {
  if (chances.probs.defined() == chances.logits.defined()) throw Error("{}: give either .probs or .logits", op);
  const Tensor& given = chances.probs.defined() ? chances.probs : chances.logits;
  check_floats(op, {given});
  return given;
}

Tensor within_unit_range(const Tensor& probs) {
  const double epsilon = probs.dtype() == DType::f32 ? FLT_EPSILON : DBL_EPSILON;
  return clamp(probs, epsilon, 1 - epsilon);
}

/// p (log p - log q): 0 where p is 0, and otherwise infinite where q is known to be 0
Tensor divergence_terms(const Tensor& p, const Tensor& log_p, const Tensor& log_q, const Tensor& is_impossible) {
  const Tensor terms = p * where(p == 0, 0, log_p - log_q);
  return is_impossible.defined() ? where(is_impossible & (p > 0), INFINITY, terms) : terms;
}

Tensor equals(const Tensor& probs, double value) { return probs.defined() ? probs == value : Tensor(); }

}  // namespace

Categorical::Categorical(const Chances& chances) {
  const OpCall call(chances.probs, chances.logits);
  const Tensor& given = checked_chances("Categorical", chances);
  if (given.dim() == 0 || given.size(-1) == 0) throw Error("Categorical: shape {} has no classes", given.shape());
  if (chances.logits.defined()) {
    logits_ = log_softmax(given, -1);
    return;
  }
  const Tensor totals = sum(given, -1, true);
  if (any(given < 0).item<bool>() || any(totals == 0).item<bool>()) {
    throw Error("Categorical: the probabilities must be at least 0, with one above 0 in each row");
  }
  probs_ = given / totals;
  logits_ = log(within_unit_range(probs_));
}

Tensor Categorical::probs() const { return probs_.defined() ? probs_ : exp(logits_); }

Tensor Categorical::log_prob(const Tensor& value) const {
  const OpCall call(logits_, value);
  check_dtype("Categorical", "the value", value, DType::i64);
  if (const auto bad = kernels::first_out_of_range(value, logits_.size(-1))) {
    throw Error("Categorical: class {} is out of range for {} classes", *bad, logits_.size(-1));
  }
  const Tensor classes = unsqueeze(value, -1);
  const Shape shape = broadcast_shapes("Categorical", classes.shape(), logits_.shape());
  return squeeze(gather(expand(logits_, shape), -1, expand(classes, resized(shape, -1, 1))), -1);
}

Tensor Categorical::entropy() const {
  const Tensor p = probs();
  return -sum(p * (probs_.defined() ? logits_ : where(p == 0, 0, logits_)), -1);  // given logits may be -inf
}

Tensor Categorical::sample(Generator& generator, const Shape& shape) const {
  const Shape batch = sizes_between(logits_.shape(), 0, logits_.dim() - 1);
  const Shape all = shape_of_draws(shape, batch);
  if (checked_numel(all) == 0) return empty(all, DType::i64);
  const Tensor rows = reshape(detach(probs()), {batch.numel(), logits_.size(-1)});
  if (any(~(sum(rows, -1) > 0)).item<bool>()) throw Error("Categorical: a row to draw from has a NaN, or only -inf");
  return reshape(transpose(multinomial(rows, shape.numel(), generator, true), 0, 1), all);
}

Tensor kl_divergence(const Categorical& p, const Categorical& q) {
  const OpCall call(p.logits(), q.logits());
  if (p.logits().size(-1) != q.logits().size(-1)) {
    throw Error("kl_divergence: there are {} and {} classes", p.logits().size(-1), q.logits().size(-1));
  }
  return sum(divergence_terms(p.probs(), p.logits(), q.logits(), equals(q.probs_, 0)), -1);
}

Bernoulli::Bernoulli(const Chances& chances) : probs_(chances.probs), logits_(chances.logits) {
  const OpCall call(chances.probs, chances.logits);
  checked_chances("Bernoulli", chances);
  if (logits_.defined()) return;
  if (leaves_unit_range(probs_)) throw Error("Bernoulli: the probabilities must be from 0 to 1");
  const Tensor p = within_unit_range(probs_);
  logits_ = log(p) - log1p(-p);
}

Tensor Bernoulli::probs() const { return probs_.defined() ? probs_ : sigmoid(logits_); }

Tensor Bernoulli::log_prob(const Tensor& value) const {
  const OpCall call(logits_, value);
  const Tensor target = is_floating(value.dtype()) ? value : cast(value, logits_.dtype());
  check_floats("Bernoulli", {logits_, target});
  if (leaves_unit_range(target)) throw Error("Bernoulli: a value is not from 0 to 1");
  const Shape shape = broadcast_shapes("Bernoulli", logits_.shape(), target.shape());
  return -binary_cross_entropy_with_logits(expand(logits_, shape), expand(target, shape), Reduction::none);
}

Tensor Bernoulli::entropy() const { return binary_cross_entropy_with_logits(logits_, probs(), Reduction::none); }

Tensor Bernoulli::sample(Generator& generator, const Shape& shape) const {
  const Tensor p = detach(probs());
  if (any(isnan(p)).item<bool>()) throw Error("Bernoulli: a chance to draw by is NaN");
  return cast(rand(shape_of_draws(shape, p.shape()), generator, p.type()) < p, p.dtype());
}

Tensor kl_divergence(const Bernoulli& p, const Bernoulli& q) {
  const OpCall call(p.logits(), q.logits());
  const Tensor one = p.probs();
  return divergence_terms(one, logsigmoid(p.logits()), logsigmoid(q.logits()), equals(q.probs_, 0)) +
         divergence_terms(1 - one, logsigmoid(-p.logits()), logsigmoid(-q.logits()), equals(q.probs_, 1));
}

}  // namespace reel::distributions
