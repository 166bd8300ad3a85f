#include <reel/core/cpu/basic.h>
#include <reel/ops/cpu/pair_loss.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/pair_loss.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// The losses that take more than a line, each beside its slope.
template <class T, class V = Vec<T>>
struct PairLosses {
  /// a * b, except that 0 times an infinity in `b` is 0.
  static HWY_INLINE V times_or_zero(V a, V b) {
    return hn::IfThenZeroElse(hn::And(a == splat<T>(0), hn::Abs(b) == splat<T>(infinity<T>)), a * b);
  }

  static HWY_INLINE V huber(V error, V delta) {
    const V within = huber_slope(error, delta);
    return within * hn::NegMulAdd(splat<T>(0.5), within, error);
  }

  static HWY_INLINE V huber_slope(V error, V delta) { return vec::min(vec::max(error, hn::Neg(delta)), delta); }

  static HWY_INLINE V divergence(V log_q, V p) {
    return times_or_zero(p, hn::IfThenZeroElse(p == splat<T>(0), vec::log(p)) - log_q);
  }

  static HWY_INLINE V entropy(V p, V target) {
    const V least = splat<T>(PairLoss::least_log);
    const V log_p = vec::max(vec::log(p), least);
    const V log_q = vec::max(vec::log1p(hn::Neg(p)), least);
    return (target - splat<T>(1)) * log_q - target * log_p;
  }

  static HWY_INLINE V entropy_slope(V p, V target) {
    const V least = splat<T>(PairLoss::least_divisor);
    const V one = splat<T>(1);
    return (one - target) / vec::max(one - p, least) - target / vec::max(p, least);
  }

  /// The share of the target that the logit's sign bets against.
  static HWY_INLINE V missed(V x, V target) { return hn::IfThenElse(x > splat<T>(0), splat<T>(1) - target, target); }

  static HWY_INLINE V logit_entropy(V x, V target) {
    return times_or_zero(missed(x, target), hn::Abs(x)) + vec::softplus_excess(x);
  }

  static HWY_INLINE V logit_entropy_slope(V x, V target) {
    const V outward = missed(x, target) - vec::sigmoid(hn::Neg(hn::Abs(x)));
    return hn::IfThenElse(x > splat<T>(0), outward, hn::Neg(outward));
  }
};

// clang-format off
void pair_loss_run(const Run& run, DType dtype, PairLoss loss) {
  with_float(dtype, [&]<class T>() {
    using V = Vec<T>;
    using L = PairLosses<T>;
    const V delta = splat<T>(loss.delta);
    switch (loss.kind) {
      case PairLoss::squared_error:            return map<T>(run, [](V x, V t) { return (x - t) * (x - t); });
      case PairLoss::absolute_error:           return map<T>(run, [](V x, V t) { return hn::Abs(x - t); });
      case PairLoss::huber:                    return map<T>(run, [=](V x, V t) { return L::huber(x - t, delta); });
      case PairLoss::divergence:               return map<T>(run, [](V x, V t) { return L::divergence(x, t); });
      case PairLoss::binary_entropy:           return map<T>(run, [](V x, V t) { return L::entropy(x, t); });
      case PairLoss::binary_entropy_of_logits: return map<T>(run, [](V x, V t) { return L::logit_entropy(x, t); });
    }
  });
}

void pair_loss_gradient_run(const Run& run, DType dtype, PairLoss loss) {
  with_float(dtype, [&]<class T>() {
    using V = Vec<T>;
    using L = PairLosses<T>;
    const V delta = splat<T>(loss.delta);
    switch (loss.kind) {
      case PairLoss::squared_error:            return map<T>(run, [](V g, V x, V t) { return (g + g) * (x - t); });
      case PairLoss::absolute_error:           return map<T>(run, [](V g, V x, V t) { return g * vec::sign(x - t); });
      case PairLoss::huber:                    return map<T>(run, [=](V g, V x, V t) { return g * L::huber_slope(x - t, delta); });
      case PairLoss::divergence:               return map<T>(run, [](V g, V, V t) { return hn::Neg(g * t); });
      case PairLoss::binary_entropy:           return map<T>(run, [](V g, V x, V t) { return g * L::entropy_slope(x, t); });
      case PairLoss::binary_entropy_of_logits: return map<T>(run, [](V g, V x, V t) { return g * L::logit_entropy_slope(x, t); });
    }
  });
}
// clang-format on

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(pair_loss_run);
Tensor pair_loss(PairLoss loss, const Tensor& x, const Tensor& target) {
  const DType dtype = x.dtype();
  Tensor y = empty_beside(x.shape(), x.type(), {x, target});
  for_each_vector_run(y, {x, target}, 2, [&](const Run& run) { REEL_DISPATCH(pair_loss_run)(run, dtype, loss); });
  return y;
}

HWY_EXPORT(pair_loss_gradient_run);
Tensor pair_loss_gradient(PairLoss loss, const Tensor& g, const Tensor& x, const Tensor& target) {
  const DType dtype = x.dtype();
  Tensor dx = empty_beside(x.shape(), x.type(), {x, target});
  for_each_vector_run(dx, {g, x, target}, 2, [&](const Run& run) {
    REEL_DISPATCH(pair_loss_gradient_run)(run, dtype, loss);
  });
  return dx;
}

}  // namespace reel::kernels
#endif
