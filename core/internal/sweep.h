#pragma once

#include <reel/core/internal/tape_state.h>

namespace reel::detail {

/// One backward pass over a tape.
class Sweep {
 public:
  enum class Mode { consume, keep, record };

  /// `wanted` are the nodes whose gradients the caller will take.
  Sweep(TapeState& tape, Mode mode, const std::vector<size_t>& wanted);

  /// Starts from `upstream`, the gradient of the node `output`.
  void run(size_t output, const Tensor& upstream);

  /// Undefined if none arrived.
  Tensor& gradient(size_t node) { return slots_[node].gradient; }

 private:
  friend class reel::Backward;

  struct Slot {
    Tensor gradient;
    bool wanted = false;
    bool needed = false;  // wanted, or computed from a node that is
    bool owned = false;   // the gradient is dense and this sweep's alone, so sums go straight into it
  };

  void mark_needed(size_t first_record);
  bool needs_an_input(const TapeState::Record& record) const;
  void run_back_to(size_t first_record);
  void differentiate(size_t record);
  void accumulate(size_t node, const Tensor& gradient);

  TapeState& tape_;
  Mode mode_;
  std::vector<Slot> slots_;  // one for each node
};

}  // namespace reel::detail
