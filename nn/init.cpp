#include <reel/core/creation.h>
#include <reel/nn/init.h>
#include <reel/ops/logic.h>
#include <reel/ops/matmul.h>
#include <reel/ops/normalization.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <cmath>
#include <numbers>

namespace reel::init {
namespace {

void check_weight(const char* name, const Tensor& x) {
  if (x.dim() < 2 || x.numel() == 0) throw Error("init::{}: needs a weight [out, in, ...], not {}", name, x.shape());
}

enum class Distribution { uniform, normal };

constexpr double xavier_fan_out_share = 0.5;  // the mean of the fan-in and the fan-out
constexpr double kaiming_fan_out_share = 0;   // the fan-in alone

/// The deviation is gain / sqrt(fan), where fan = (1 - share) * fan-in + share * fan-out.
Initializer by_fan(const char* name, double gain, double share, Distribution distribution) {
  return [=](const Tensor& x, Generator& generator) {
    check_weight(name, x);
    const int64_t in = x.numel() / x.size(0);
    const int64_t out = x.numel() / x.size(1);
    const double deviation = gain / std::sqrt(std::lerp(static_cast<double>(in), static_cast<double>(out), share));
    const double bound = std::numbers::sqrt3 * deviation;
    const Initializer draw = distribution == Distribution::uniform ? uniform(-bound, bound) : normal(0, deviation);
    draw(x, generator);
  };
}

}  // namespace

Initializer xavier_uniform(double gain) {
  return by_fan("xavier_uniform", gain, xavier_fan_out_share, Distribution::uniform);
}

Initializer xavier_normal(double gain) {
  return by_fan("xavier_normal", gain, xavier_fan_out_share, Distribution::normal);
}

Initializer kaiming_uniform(double gain) {
  return by_fan("kaiming_uniform", gain, kaiming_fan_out_share, Distribution::uniform);
}

Initializer kaiming_normal(double gain) {
  return by_fan("kaiming_normal", gain, kaiming_fan_out_share, Distribution::normal);
}

Initializer trunc_normal(double mean, double std, double low, double high) {
  constexpr double least_probability = 0.01;  // values are redrawn until they fall inside
  const auto below = [&](double value) { return std::erfc((mean - value) / (std * std::numbers::sqrt2)) / 2; };
  if (!(below(high) - below(low) >= least_probability)) {
    throw Error("init::trunc_normal: [{}, {}] holds under 1% of N({}, {})", low, high, mean, std);
  }
  return [=](const Tensor& x, Generator& generator) {
    const auto draw = [&] { return mean + std * randn(x.shape(), generator, DType::f64); };
    const auto is_outside = [&](const Tensor& values) { return (values < low) | (values > high); };
    Tensor values = draw();
    while (any(is_outside(values)).item<bool>()) values = where(is_outside(values), draw(), values);
    x.assign(values);
  };
}

/// Gram-Schmidt on rows drawn from a normal, which makes all orthonormal sets equally likely.
Initializer orthogonal(double gain) {
  return [=](const Tensor& x, Generator& generator) {
    check_weight("orthogonal", x);
    const int64_t out = x.size(0);
    const int64_t rest = x.numel() / out;
    const Tensor rows = randn({std::min(out, rest), std::max(out, rest)}, generator, DType::f64);
    for (int64_t i = 0; i < rows.size(0); ++i) {
      const Tensor done = slice(rows, 0, 0, i);
      const Tensor row = select(rows, 0, i);
      // The second pass removes what rounding left of the first.
      for (int pass = 0; pass < 2; ++pass) row.assign(normalize(row - matmul(matmul(done, row), done)));
    }
    x.assign(gain * reshape(out > rest ? transpose(rows, 0, 1) : rows, x.shape()));
  };
}

}  // namespace reel::init
