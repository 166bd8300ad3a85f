#pragma once

#include <reel/core/internal/tape_state.h>

#include <map>
#include <memory>
#include <set>

namespace reel::detail {

/// What a tape saw that bears on whether its gradients are whole, and on what a step on them does. None is an error by
/// itself: that depends on which gradients are then asked for.
struct Caveats {
  /// All that bears on a backward pass from `output`, or null where there is plainly nothing.
  static std::shared_ptr<const Caveats> of_backward(const TapeState& tape, size_t output);

  /// Only what `check_whole` needs.
  static Caveats of_grad(const TapeState& tape, size_t output);

  void merge(const Caveats& other);

  /// Throws if part of the gradient of `x` lies outside the tape: on an outer one, or on another thread.
  void check_whole(const char* op, const Tensor& x) const;

  /// Whether the tape read a constant that may have been computed from this parameter with no tape.
  bool read_untaped_result_of(const Tensor& parameter) const;

  /// The layer with modes that this parameter's gradient passed under neither guard, or null.
  const char* unguarded_layer(const Tensor& parameter) const;

  std::vector<OldValue> buffers;  ///< as they were before the forward pass, in the order to write them back

 private:
  void find_unguarded(const TapeState& tape, size_t output);
  void find_cuts(const TapeState& tape, size_t output);

  std::set<Origin> concurrent_;  // those of the next that were computed while the tape lived, and so on another thread
  std::set<Origin> untaped_;     // results that the tape read
  std::set<Origin> cut_;         // what outer tapes computed this tape's leaves from
  std::map<Origin, const char*> unguarded_;
};

}  // namespace reel::detail
