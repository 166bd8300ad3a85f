#include <reel/core/mode.h>

namespace reel {
namespace {

thread_local Generator* current = nullptr;

}  // namespace

Generator* training_generator() { return current; }

detail::ModeGuard::ModeGuard(Generator* generator) : outer_(std::exchange(current, generator)) {}

detail::ModeGuard::~ModeGuard() { current = outer_; }

}  // namespace reel
