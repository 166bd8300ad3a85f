#pragma once

#include <reel/core/internal/tape_state.h>

#include <map>
#include <memory>
#include <set>

namespace reel::detail {

/// Facts about a forward pass that may make a gradient incomplete, or that an optimizer step must know: for example,
/// that it read a tensor of an outer tape. None is an error by itself; that depends on which gradients are asked for.
struct Caveats {
  /// All the caveats of a backward pass from `output`, or null if a quick check shows that there are none.
  static std::shared_ptr<const Caveats> of_backward(const TapeState& tape, size_t output);

  /// Only what `check_whole` needs.
  static Caveats of_grad(const TapeState& tape, size_t output);

  void merge(const Caveats& other);

  /// Throws if part of the gradient of `x` lies outside the tape: on an outer one, or on another thread.
  void check_whole(const char* op, const Tensor& x) const;

  /// Whether the tape read a constant that may have been computed from this parameter with no tape.
  bool read_untaped_result_of(const Tensor& parameter) const;

  /// The layer, such as dropout, that this parameter's gradient passed through with no `Training` or `Evaluation`
  /// guard, or null.
  const char* unguarded_layer(const Tensor& parameter) const;

  std::vector<OldValue> buffers;  ///< as they were before the forward pass, in the order to write them back

 private:
  void find_unguarded(const TapeState& tape, size_t output);
  void find_cuts(const TapeState& tape, size_t output);

  std::set<Origin> concurrent_;  // untaped results computed while the tape was alive, and so on another thread
  std::set<Origin> untaped_;     // all the untaped results that the tape read
  std::set<Origin> cut_;         // the tensors from which outer tapes computed this tape's leaves
  std::map<Origin, const char*> unguarded_;
};

}  // namespace reel::detail
