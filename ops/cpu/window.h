#pragma once

#include <algorithm>
#include <cstdint>

namespace reel::kernels {

/// A window that slides along one dimension. At output position o, its tap k lies on input position `at(o, k)`, which
/// may be in the padding.
struct Axis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  int64_t at(int64_t o, int64_t k) const { return o * stride - padding + k * dilation; }
  int64_t span() const { return dilation * (kernel - 1) + 1; }
  bool leaves_input() const { return padding > 0 || !holds(at(output - 1, kernel - 1)); }
  bool holds(int64_t position) const { return position >= 0 && position < input; }

  /// Tap k is off the padding at the output positions from `first_inside` up to `end_inside`.
  int64_t first_inside(int64_t k) const { return outputs_before(0, k); }
  int64_t end_inside(int64_t k) const { return outputs_before(input, k); }

 private:
  int64_t outputs_before(int64_t position, int64_t k) const {
    return std::clamp<int64_t>((position - at(0, k) + stride - 1) / stride, 0, output);
  }
};

/// In one dimension, the height keeps its defaults.
struct Window {
  Axis height, width;

  int64_t inputs() const { return height.input * width.input; }
  int64_t outputs() const { return height.output * width.output; }
  int64_t taps() const { return height.kernel * width.kernel; }
};

}  // namespace reel::kernels
