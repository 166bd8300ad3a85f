#include <reel/core/internal/access.h>
#include <reel/core/internal/modes.h>
#include <reel/core/internal/tape_state.h>

namespace reel {

using detail::OldValue;
using detail::TapeState;

namespace {

thread_local detail::Mode current_mode;
thread_local std::vector<OldValue>* replay_changes = nullptr;  // of the innermost replay

/// A user's layer does not say which tensor its mode is for, so the tape takes the one that was computed last.
void note_layer_with_modes(const char* layer) {
  TapeState* tape = TapeState::recording();
  if (!current_mode.is_stated && tape && tape->latest != TapeState::no_node) {
    tape->unguarded.push_back({tape->latest, layer});
  }
}

}  // namespace

Generator* training_generator() {
  note_layer_with_modes("a layer that calls training_generator");
  return current_mode.generator;
}

void update_buffer(const Tensor& buffer, const Tensor& value) {
  note_layer_with_modes("a layer that calls update_buffer");
  if (!current_mode.generator) return;
  if (TapeState::innermost || replay_changes) {
    const OldValue old(buffer);
    if (TapeState::innermost) TapeState::innermost->buffer_updates.push_back(old);
    if (replay_changes) replay_changes->push_back(old);
  }
  buffer.assign(detach(value));
}

detail::Mode detail::mode() { return current_mode; }

Tensor detail::in_evaluation(const char* op, Tensor y) {
  TapeState* tape = TapeState::recording();
  if (current_mode.is_stated || !tape) return y;
  if (y.is_tracked()) {
    tape->unguarded.push_back({tape->node_of(op, y), op});
  } else if (!tape->has_run_frozen && Access::origin(y).kind == Origin::constant) {  // as dropout on the input is
    Access::set_origin(y, {.kind = Origin::unguarded, .tape = tape->id, .number = tape->unguarded_input_layers.size()});
    tape->unguarded_input_layers.push_back(op);
  }
  return y;
}

detail::ModeGuard::ModeGuard(Mode mode) : outer_(std::exchange(current_mode, mode)) {}

detail::ModeGuard::~ModeGuard() { current_mode = outer_; }

detail::Replay::Replay(const Modes& modes, std::span<const OldValue> later_updates)
    : modes_(modes),
      mode_({modes_.generator ? &*modes_.generator : nullptr, modes.is_stated}),
      precision_(modes.precision) {
  for (const OldValue& old : oldest_of_each(later_updates)) {
    changes_.emplace_back(old.tensor);
    old.write_back();
  }
  outer_changes_ = std::exchange(replay_changes, &changes_);
}

detail::Replay::~Replay() {
  replay_changes = outer_changes_;
  for (; !changes_.empty(); changes_.pop_back()) changes_.back().undo();
}

}  // namespace reel
