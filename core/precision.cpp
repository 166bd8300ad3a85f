#include <reel/core/internal/precision.h>

#include <utility>

namespace reel {
namespace {

thread_local Precision current_precision = Precision::f32;

}  // namespace

Precision precision() { return current_precision; }

Precision backward_precision() { return current_precision == Precision::int8 ? Precision::f32 : current_precision; }

PrecisionGuard::PrecisionGuard(Precision precision) : outer_(std::exchange(current_precision, precision)) {}

PrecisionGuard::~PrecisionGuard() { current_precision = outer_; }

}  // namespace reel
