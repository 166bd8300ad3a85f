#include <reel/core/creation.h>
#include <reel/nn/rotary.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/rotary.h>
#include <reel/ops/shape.h>

#include <numbers>

namespace reel::nn {
namespace {

/// Between the slow pairs and the fast ones, the slowing fades out in a line.
Tensor scaled_rates(const Tensor& rates, const RotaryScaling& s) {
  if (!(s.factor > 0 && s.low_frequency_factor < s.high_frequency_factor && s.original_positions > 0)) {
    throw Error("RotaryPositions: a scaling needs a positive factor and length, and a low factor below its high one");
  }
  const Tensor turns = rates * (static_cast<double>(s.original_positions) / (2 * std::numbers::pi));
  const Tensor kept =
      clamp((turns - s.low_frequency_factor) / (s.high_frequency_factor - s.low_frequency_factor), 0, 1);
  return rates * (kept + (1 - kept) / s.factor);
}

}  // namespace

RotaryPositions::RotaryPositions(int64_t head_size, const RotaryOptions& options) : interleaved_(options.interleaved) {
  if (head_size < 2 || head_size % 2 != 0 || !(options.theta > 0)) {
    throw Error("RotaryPositions: it needs an even head size and a positive theta, not {} and {}", head_size,
                options.theta);
  }
  rates_ = pow(full({}, options.theta, DType::f64), cast(arange(0, head_size, 2), DType::f64) / -head_size);
  if (options.scaling) rates_ = scaled_rates(rates_, *options.scaling);
}

Rotation RotaryPositions::at(const Tensor& positions, DType dtype) const {
  Rotation rotation;
  const Tensor angles = unsqueeze(positions, -1) * rates_;
  rotation.cosines_ = cast(cos(angles), dtype);
  rotation.sines_ = cast(sin(angles), dtype);
  rotation.interleaved_ = interleaved_;
  return rotation;
}

Tensor RotaryPositions::operator()(const Tensor& x, int64_t first) const {
  if (x.dim() < 2) throw Error("RotaryPositions: needs an input [..., time, width], not {}", x.shape());
  return at(arange(first, first + x.size(-2)), x.dtype())(x);
}

Tensor Rotation::operator()(const Tensor& x) const {
  const int64_t head_size = 2 * sines_.size(-1);
  if (x.dim() < 2 || x.size(-1) % head_size != 0 || x.size(-2) != sines_.size(-2)) {
    throw Error("Rotation: an input must be [..., {}, heads * {}], not {}", sines_.size(-2), head_size, x.shape());
  }
  return rotary_embedding(x, cosines_, sines_, {.interleaved = interleaved_});
}

}  // namespace reel::nn
