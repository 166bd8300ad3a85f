#pragma once

#include <reel/core/internal/tape_state.h>

namespace reel::detail {

/// Watches a derivative that is being recorded for reads that the tape cannot see: a loop over a saved tensor's
/// elements, or an output that its lambda captured. The second derivative would silently miss those terms.
class HiddenReads {
 public:
  HiddenReads(TapeState& tape, size_t record);
  HiddenReads(const HiddenReads&) = delete;
  HiddenReads& operator=(const HiddenReads&) = delete;
  ~HiddenReads() { tape_.hidden_reads = outer_; }

  /// The derivative has been handed `x`, which its op saved.
  void note_saved(const Tensor& x);

  /// It has asked for the elements of `x`.
  void note_read(const Tensor& x);

  /// It has given these to an op.
  void note_operands(TensorList operands);

  /// Wraps `gradient` so that differentiating it with respect to a tensor with a hidden read throws.
  Tensor guarded(const Tensor& gradient) const;

 private:
  void note_if_captured(const Tensor& x);
  std::vector<size_t> hidden_nodes() const;

  TapeState& tape_;
  size_t record_;
  size_t first_new_record_;
  HiddenReads* outer_;
  std::vector<size_t> saved_;       // nodes
  std::vector<uint64_t> storages_;  // of all that the op saved
  std::vector<size_t> read_;        // nodes
  std::vector<size_t> captured_;    // nodes
};

}  // namespace reel::detail
