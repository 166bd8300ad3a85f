#include <reel/core/internal/precision.h>

#include <utility>

namespace reel {
namespace {

thread_local Precision current = Precision::f32;

}  // namespace

Precision precision() { return current; }

Precision backward_precision() { return current == Precision::int8 ? Precision::f32 : current; }

PrecisionGuard::PrecisionGuard(Precision precision) : outer_(std::exchange(current, precision)) {}

PrecisionGuard::~PrecisionGuard() { current = outer_; }

}  // namespace reel
