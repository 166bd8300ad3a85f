#pragma once

#include <reel/core/tensor.h>

#include <optional>

// Rotary positions (Su et al. 2021): each pair of numbers in a query or a key is turned by an angle that grows with its
// position, so that their product depends on their distance.
namespace reel::nn {

/// How Llama 3 reaches a longer context than it was first trained on: the slow pairs turn `factor` times slower.
struct RotaryScaling {
  double factor = 8;
  double low_frequency_factor = 1;   ///< a pair is slow if it turns fewer times than this in `original_positions`,
  double high_frequency_factor = 4;  ///< and is left alone if it turns more times than this
  int64_t original_positions = 8192;
};

struct RotaryOptions {
  double theta = 10'000;     ///< pair i of n turns by position / theta^(i / n)
  bool interleaved = false;  ///< pairs are neighbours, as in GPT-J, and not one from each half of a head, as in Llama
  std::optional<RotaryScaling> scaling{};
};

/// The turns for some positions. One serves the queries and the keys of every layer.
class Rotation {
 public:
  /// x [..., time, heads * head size] -> the same
  Tensor operator()(const Tensor& x) const;

 private:
  friend class RotaryPositions;

  Tensor cosines_, sines_;  // [..., time, pairs]
  bool interleaved_ = false;
};

class RotaryPositions {
 public:
  explicit RotaryPositions(int64_t head_size, const RotaryOptions& options = {});

  /// positions [time], or [batch, time] where the rows differ. `dtype` is that of the queries.
  Rotation at(const Tensor& positions, DType dtype = DType::f32) const;

  /// Turns x [..., time, heads * head size], whose first step is at position `first`.
  Tensor operator()(const Tensor& x, int64_t first = 0) const;

 private:
  Tensor rates_;  // [pairs], in radians for a position
  bool interleaved_;
};

}  // namespace reel::nn
