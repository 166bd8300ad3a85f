#pragma once

#include <reel/core/function_ref.h>
#include <reel/core/internal/row_gradient.h>
#include <reel/core/internal/tape_state.h>
#include <reel/core/tape.h>

#include <array>
#include <map>
#include <memory>

namespace reel::detail {

/// One backward pass over a tape. It visits only the records between the seeds and the wanted nodes.
class Sweep {
 public:
  enum class Mode {
    consume,  ///< `backward`: frees each record after use
    keep,     ///< `grad`: keeps the records
    record    ///< `grad` with `create_graph`: also records the derivatives
  };

  /// `wanted` are the nodes whose gradients the caller will take.
  Sweep(TapeState& tape, Mode mode, std::vector<size_t> wanted);
  Sweep(const Sweep&) = delete;
  Sweep& operator=(const Sweep&) = delete;
  ~Sweep();

  /// Gives a node a gradient to start from.
  void seed(size_t node, const Tensor& upstream);
  void run();

  using Inspector = std::function<void(Sweep&, size_t record, FunctionRef<void()> differentiate)>;

  /// If set, it is called for each record in turn, and must call `differentiate`. No product is then deferred and no
  /// view bypassed, so afterwards the inputs' gradients hold the record's whole contribution.
  Inspector inspector;

  /// If set, a gradient may be kept as some rows, and the caller must call `take_rows` for each wanted node.
  bool keeps_rows = false;

  const TapeState& tape() const { return tape_; }
  static Sweep& of(const Backward& b) { return b.sweep_; }

  /// Undefined if none arrived.
  Tensor& gradient(size_t node) { return slot(node).gradient; }

  /// Whether a node is wanted, or computed from one that is.
  bool is_needed(size_t node) { return node != TapeState::no_node && slot(node).needed; }

  /// Leaves the sum of `lefts[i]`^T @ `rights[i]` in a destination.
  using Multiply = void (*)(const std::vector<Tensor>& lefts, const std::vector<Tensor>& rights, const Destination& to);

  /// Adds `left`^T @ `right` to an input's gradient, as late as possible, so that the small products of many time
  /// steps can run as one large product.
  static void defer_product(Backward& b, size_t input, const Tensor& left, const Tensor& right, Multiply multiply);

  /// Offers some rows as an input's gradient, which is zero elsewhere. They are taken if they are few, and belong to a
  /// leaf whose gradient nothing looks at before `backward` ends.
  static bool keep_as_rows(Backward& b, size_t input, const Tensor& ids, const Tensor& values);

  /// After `run`: a node's gradient, if it came as rows alone. Otherwise any rows are added to `gradient(node)`.
  std::shared_ptr<RowGradient> take_rows(size_t node);

 private:
  friend class reel::Backward;

  struct Deferred {
    const char* op;
    Precision precision;
    Multiply multiply;
    int64_t depth = 0;      // the sum of the inner sizes
    uint64_t versions = 0;  // the sum of the factors' versions, to detect a change
    std::vector<Tensor> lefts{};
    std::vector<Tensor> rights{};
  };

  struct KeptRows {
    std::vector<Rows> parts;
    int64_t count = 0;
  };

  struct Slot {
    Tensor gradient;
    std::unique_ptr<Deferred> deferred;
    bool wanted = false;
    bool needed = false;  // wanted, or computed from a node that is
    bool owned = false;   // the gradient is dense and this sweep's alone, so sums go straight into it
  };

  static constexpr size_t page_size = 16;
  using Page = std::array<Slot, page_size>;

  struct SparePages {
    std::array<std::unique_ptr<Page>, TapeState::most_recycled_nodes / page_size> pages;
    size_t count = 0;
  };

  Slot& slot(size_t node) {
    const size_t index = node / page_size;
    Page& page = index < pages_.size() && pages_[index] ? *pages_[index] : add_page(index);
    return page[node % page_size];
  }
  Page& add_page(size_t page);

  void run_from(std::span<const size_t> seeds, size_t first_record, std::vector<size_t> hooked);
  bool needs_an_input(size_t record);
  void visit(size_t record);
  void differentiate(size_t record);
  void call_hooks(size_t node);
  void call_hook(size_t index);
  Tensor saved(size_t record, size_t position);
  void drop_recomputed(size_t next_record);

  bool can_bypass(size_t node);
  size_t receiver(size_t node);
  void accumulate(size_t node, const Tensor& gradient);
  Destination destination(size_t node);
  void defer(size_t record, size_t node, const Tensor& left, const Tensor& right, Multiply multiply);
  void flush(size_t node);
  void flush_all();

  TapeState& tape_;
  Mode mode_;
  std::vector<size_t> wanted_;                // nodes
  std::vector<size_t> seeds_;                 // nodes
  std::vector<std::unique_ptr<Page>> pages_;  // the nodes' slots, made as they are asked for
  std::vector<size_t> deferring_;             // nodes
  std::map<size_t, KeptRows> kept_rows_;      // by node
  std::vector<size_t> recomputed_;            // checkpoints, each inside the one before
};

/// `register_hook` for a leaf, but the hook may take the gradient away, and backward then reports none. It must change
/// no other tensor.
void register_taker(const Tensor& x, std::function<void(Tensor& gradient)> hook);

/// `Tape::grad`, for callers that have only the tape's state.
std::vector<Tensor> grad(TapeState& tape, const Tensor& y, TensorList inputs, const GradOptions& options);

}  // namespace reel::detail
