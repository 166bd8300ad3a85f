#include <reel/core/internal/precision.h>

#include <array>
#include <utility>

namespace reel {
namespace {

thread_local Precision current_precision = Precision::f32;

}  // namespace

Precision precision() { return current_precision; }

Precision backward_precision() { return is_quantized(current_precision) ? Precision::f32 : current_precision; }

Precision precision_for_weight(Precision asked, int64_t outputs, int64_t inputs) {
  constexpr int64_t least_large_weight = 1 << 17;
  constexpr int64_t least_vocabulary = 30'000;
  const bool needs_8_bits = outputs * inputs < least_large_weight || outputs >= least_vocabulary;
  return asked == Precision::int4 && needs_8_bits ? Precision::int8 : asked;
}

std::string to_string(Precision precision) {
  constexpr std::array names{"f32", "bf16", "int8", "int4"};
  return names.at(static_cast<size_t>(precision));
}

PrecisionGuard::PrecisionGuard(Precision precision) : outer_(std::exchange(current_precision, precision)) {}

PrecisionGuard::~PrecisionGuard() { current_precision = outer_; }

}  // namespace reel
