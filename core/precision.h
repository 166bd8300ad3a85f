#pragma once

#include <cstdint>

namespace reel {

/// The precision to which f32 matrix products round their operands. Tensors, sums and every other op stay f32, and f64
/// is never affected. A product that is too small to gain also stays f32, unless it multiplies by a parameter with more
/// than 4 outputs, as in `linear(x, weight)`.
enum class Precision : uint8_t {
  f32,
  bf16,  ///< both factors are rounded to 8 significant bits
  int8,  ///< for inference: inputs are rounded to 8-bit integers and weights to 7, each row with its own scale
};

/// This thread's precision. The default is f32.
Precision precision();

/// Sets this thread's precision while it lives. In backward, each op uses the precision of its forward pass, except
/// that int8 becomes f32.
class PrecisionGuard {
 public:
  [[nodiscard]] explicit PrecisionGuard(Precision precision);
  PrecisionGuard(const PrecisionGuard&) = delete;
  PrecisionGuard& operator=(const PrecisionGuard&) = delete;
  ~PrecisionGuard();

 private:
  Precision outer_;
};

}  // namespace reel
