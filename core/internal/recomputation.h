#pragma once

#include <reel/core/internal/tape_state.h>

// Backward's side of `checkpoint`.
namespace reel::detail {

inline bool is_dropped(const TapeState::SavedTensor& entry) {
  return entry.dropped_by != TapeState::none && !entry.tensor.defined();
}

/// Calls a checkpoint's function again, to bring back the saved tensor at `position` and all else that it dropped. If
/// an enclosing checkpoint dropped the arguments, that one is recomputed first. Each is added to `recomputed`.
void recompute(TapeState& tape, size_t position, std::vector<size_t>& recomputed);

/// Drops the recomputed tensors again. If backward has already freed them all, frees the function and its arguments.
void drop_again(TapeState& tape, size_t checkpoint);

}  // namespace reel::detail
