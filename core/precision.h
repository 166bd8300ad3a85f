#pragma once

#include <reel/core/format.h>

#include <cstdint>
#include <string>

namespace reel {

/// The precision to which f32 matrix products round their operands. Tensors, sums and every other op stay f32, and f64
/// is never affected. A product that is too small to gain also stays f32, unless it multiplies by a parameter with more
/// than 4 outputs, as in `linear(x, weight)`.
enum class Precision : uint8_t {
  f32,
  bf16,  ///< both factors are rounded to 8 significant bits
  int8,  ///< for inference: weights are rounded to 8 bits and inputs to 7, with a scale for each 64 of them
  int4,  ///< the same with weights of 4 bits. Small ones, and those over a vocabulary, keep 8
};

std::string to_string(Precision precision);

/// This thread's precision. The default is f32.
Precision precision();

/// Sets this thread's precision while it lives. In backward, each op uses the precision of its forward pass, except
/// that int8 and int4 become f32.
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

template <>
struct fmt::formatter<reel::Precision> : reel::detail::Formatter {};
