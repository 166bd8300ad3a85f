#pragma once

#include <cstdint>

namespace reel {

/// How finely the factors of f32 matrix products are taken. Tensors, sums and every other op stay f32, and f64 is never
/// touched. Products too small to gain stay f32 too, unless they are by a weight with over four outputs.
enum class Precision : uint8_t {
  f32,
  bf16,  ///< both factors are rounded to 8 significant bits
  int8,  ///< for inference: inputs are rounded to 8-bit integers and weights to 7, each row with its own scale
};

/// This thread's. It starts as f32.
Precision precision();

/// Sets this thread's precision while it lives. Backward uses that of each op's forward, with f32 in place of int8.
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
