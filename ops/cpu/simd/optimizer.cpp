#include <reel/ops/cpu/optimizer.h>

#include <cmath>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/optimizer.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

template <class T>
HWY_INLINE Vec<T> flushed(Vec<T> v) {
  return hn::IfThenZeroElse(hn::Abs(v) < splat<T>(std::numeric_limits<T>::min()), v);
}

void sgd(const SgdStep& step, const Tensor& parameter, const Tensor& gradient, const Tensor& velocity) {
  with_float(parameter.dtype(), [&]<class T>() {
    T* weights = writable<T>(parameter);
    T* velocities = velocity.defined() ? writable<T>(velocity) : nullptr;
    parallel_for(parameter.numel(), 2, [=, grads = gradient.data<T>()](int64_t begin, int64_t end) {
      const auto scale = splat<T>(step.gradient_scale);
      const auto decay = splat<T>(step.weight_decay);
      const auto lr = splat<T>(step.lr);
      const auto momentum = splat<T>(step.momentum);
      const auto weight = splat<T>(step.gradient_weight);
      for (auto at : Blocks<T>(end - begin)) {
        const auto w = at.load(weights + begin);
        auto g = scale * at.load(grads + begin) + decay * w;
        if (velocities) {
          const auto v = flushed<T>(momentum * at.load(velocities + begin) + weight * g);
          at.store(velocities + begin, v);
          g = step.nesterov ? g + momentum * v : v;
        }
        at.store(weights + begin, w - lr * g);
      }
    });
  });
}

void adam(const AdamStep& step, const Tensor& parameter, const Tensor& gradient, const Tensor& mean,
          const Tensor& mean_square) {
  const double correction1 = 1 - std::pow(step.beta1, step.count);
  const double correction2 = 1 - std::pow(step.beta2, step.count);
  with_float(parameter.dtype(), [&]<class T>() {
    T* weights = writable<T>(parameter);
    T* means = writable<T>(mean);
    T* squares = writable<T>(mean_square);
    parallel_for(parameter.numel(), 4, [=, grads = gradient.data<T>()](int64_t begin, int64_t end) {
      const auto scale = splat<T>(step.gradient_scale);
      const auto decay = splat<T>(step.weight_decay);
      const auto beta1 = splat<T>(step.beta1);
      const auto rest1 = splat<T>(1 - step.beta1);
      const auto beta2 = splat<T>(step.beta2);
      const auto rest2 = splat<T>(1 - step.beta2);
      const auto size = splat<T>(step.lr / correction1);
      const auto unbias = splat<T>(1 / std::sqrt(correction2));
      const auto shrink = splat<T>(step.parameter_scale);
      const auto eps = splat<T>(step.eps);
      for (auto at : Blocks<T>(end - begin)) {
        const auto w = at.load(weights + begin);
        const auto g = scale * at.load(grads + begin) + decay * w;
        const auto m = flushed<T>(beta1 * at.load(means + begin) + rest1 * g);
        const auto v = flushed<T>(beta2 * at.load(squares + begin) + rest2 * g * g);
        at.store(means + begin, m);
        at.store(squares + begin, v);
        at.store(weights + begin, shrink * w - size * (m / (hn::Sqrt(v) * unbias + eps)));
      }
    });
  });
}

void rms(const RmsStep& step, const Tensor& parameter, const Tensor& gradient, const Tensor& squares,
         const Tensor& mean, const Tensor& velocity) {
  with_float(parameter.dtype(), [&]<class T>() {
    const auto elements = [](const Tensor& x) { return x.defined() ? writable<T>(x) : nullptr; };
    T* weights = elements(parameter);
    T* totals = elements(squares);
    T* means = elements(mean);
    T* velocities = elements(velocity);
    parallel_for(parameter.numel(), 4, [=, grads = gradient.data<T>()](int64_t begin, int64_t end) {
      const auto kept = splat<T>(step.kept);
      const auto taken = splat<T>(step.taken);
      const auto eps = splat<T>(step.eps);
      const auto lr = splat<T>(step.lr);
      for (auto at : Blocks<T>(end - begin)) {
        const auto w = at.load(weights + begin);
        const auto g = splat<T>(step.gradient_scale) * at.load(grads + begin) + splat<T>(step.weight_decay) * w;
        auto v = flushed<T>(kept * at.load(totals + begin) + taken * g * g);
        at.store(totals + begin, v);
        if (means) {
          const auto m = flushed<T>(kept * at.load(means + begin) + taken * g);
          at.store(means + begin, m);
          v = hn::Max(v - m * m, splat<T>(0));  // rounding can take a variance below 0
        }
        auto move = g / (hn::Sqrt(v) + eps);
        if (velocities) {
          move = flushed<T>(splat<T>(step.momentum) * at.load(velocities + begin) + move);
          at.store(velocities + begin, move);
        }
        at.store(weights + begin, w - lr * move);
      }
    });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(sgd);
void sgd(const SgdStep& step, const Tensor& parameter, const Tensor& gradient, const Tensor& velocity) {
  REEL_DISPATCH(sgd)(step, parameter, gradient, velocity);
}

HWY_EXPORT(adam);
void adam(const AdamStep& step, const Tensor& parameter, const Tensor& gradient, const Tensor& mean,
          const Tensor& mean_square) {
  REEL_DISPATCH(adam)(step, parameter, gradient, mean, mean_square);
}

HWY_EXPORT(rms);
void rms(const RmsStep& step, const Tensor& parameter, const Tensor& gradient, const Tensor& squares,
         const Tensor& mean, const Tensor& velocity) {
  REEL_DISPATCH(rms)(step, parameter, gradient, squares, mean, velocity);
}

}  // namespace reel::kernels
#endif
