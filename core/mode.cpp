#include <reel/core/internal/replay.h>
#include <reel/core/mode.h>

namespace reel {
namespace {

thread_local Generator* current = nullptr;
thread_local int replays = 0;

}  // namespace

Generator* training_generator() { return current; }

void update_buffer(const Tensor& buffer, const Tensor& value) {
  if (current && replays == 0) buffer.assign(detach(value));
}

detail::ModeGuard::ModeGuard(Generator* generator) : outer_(std::exchange(current, generator)) {}

detail::ModeGuard::~ModeGuard() { current = outer_; }

detail::Replay::Replay(const Modes& modes)
    : modes_(modes), mode_(modes_.generator ? &*modes_.generator : nullptr), precision_(modes.precision) {
  ++replays;
}

detail::Replay::~Replay() { --replays; }

}  // namespace reel
