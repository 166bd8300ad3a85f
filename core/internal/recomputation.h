#pragma once

#include <reel/core/internal/tape_state.h>

// Backward's side of `checkpoint`.
namespace reel::detail {

inline bool is_dropped(const TapeState::SavedTensor& entry) {
  return entry.dropped_by != TapeState::none && !entry.tensor.defined();
}

/// Brings back the saved tensor at `position`, and all else that its checkpoint dropped, by calling the function again.
/// Its arguments may take a checkpoint around it to be computed first. Each is added to `recomputed`.
void recompute(TapeState& tape, size_t position, std::vector<size_t>& recomputed);

/// Undoes that. If backward has freed all that was dropped, the function and its arguments go too.
void drop_again(TapeState& tape, size_t checkpoint);

}  // namespace reel::detail
