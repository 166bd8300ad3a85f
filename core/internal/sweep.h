#pragma once

#include <reel/core/internal/function_ref.h>
#include <reel/core/internal/tape_state.h>
#include <reel/core/tape.h>

#include <memory>

namespace reel::detail {

/// One backward pass over a tape.
class Sweep {
 public:
  enum class Mode { consume, keep, record };

  /// `wanted` are the nodes whose gradients the caller will take.
  Sweep(TapeState& tape, Mode mode, const std::vector<size_t>& wanted);

  /// Gives a node a gradient to start from.
  void seed(size_t node, const Tensor& upstream) { accumulate(node, upstream); }
  void run();

  using Inspector = std::function<void(Sweep&, size_t record, FunctionRef<void()> differentiate)>;

  /// If set, it is called for each record in turn, and calls `differentiate`. No product is then deferred, so the
  /// record's whole contribution is in its inputs' gradients afterwards.
  Inspector inspector;

  const TapeState& tape() const { return tape_; }

  /// Undefined if none arrived.
  Tensor& gradient(size_t node) { return slots_[node].gradient; }

  /// Leaves the sum of `lefts[i]` @ `rights[i]` in a destination.
  using Multiply = void (*)(const std::vector<Tensor>& lefts, const std::vector<Tensor>& rights, const Destination& to);

  /// Adds `left` @ `right` to an input's gradient, but not before it has to, so that the thin products of many time
  /// steps become one thick one.
  static void defer_product(Backward& b, size_t input, const Tensor& left, const Tensor& right, Multiply multiply);

 private:
  friend class reel::Backward;

  struct Deferred {
    const char* op;
    Precision precision;
    Multiply multiply;
    int64_t depth = 0;  // the sum of the inner sizes
    std::vector<Tensor> lefts{}, rights{};
  };

  struct Slot {
    Tensor gradient;
    std::unique_ptr<Deferred> deferred;
    bool wanted = false;
    bool needed = false;  // wanted, or computed from a node that is
    bool owned = false;   // the gradient is dense and this sweep's alone, so sums go straight into it
  };

  void mark_needed(size_t first_record);
  bool needs_an_input(size_t record) const;
  void run_back_to(size_t first_record);
  void visit(size_t record);
  void differentiate(size_t record);
  void schedule_new_hooks();
  void call_hooks(size_t passed);
  void accumulate(size_t node, const Tensor& gradient);
  Destination destination(size_t node);
  void defer(size_t record, size_t node, const Tensor& left, const Tensor& right, Multiply multiply);
  void flush(size_t node);

  TapeState& tape_;
  Mode mode_;
  std::vector<Slot> slots_;                           // one for each node
  size_t first_record_;                               // the earliest that reads a wanted node
  std::vector<std::pair<size_t, size_t>> hooks_due_;  // after which record, and which hook; the next is last
  size_t hooks_seen_ = 0;
};

/// `register_hook` for a leaf, but the hook may take the gradient away, and backward then reports none.
void register_taker(const Tensor& x, std::function<void(Tensor& gradient)> hook);

/// `Tape::grad`, for those who know a tape by its state.
std::vector<Tensor> grad(TapeState& tape, const Tensor& y, TensorList inputs, const GradOptions& options);

}  // namespace reel::detail
