#include <reel/core/creation.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/caveats.h>
#include <reel/core/internal/per_thread.h>
#include <reel/core/internal/sweep.h>
#include <reel/core/tape.h>

#include <algorithm>
#include <optional>

namespace reel {

using detail::Access;
using detail::Origin;
using detail::Sweep;
using detail::TapeState;

namespace {

size_t output_node(const char* op, TapeState& tape, const Tensor& y) {
  const size_t node = tape.node_of(op, y);
  if (node == TapeState::no_node) {
    throw Error(
        "{}: the output was not computed under this tape from a parameter or a watched tensor; a result of grad is so "
        "only with create_graph",
        op);
  }
  return node;
}

Tensor checked_upstream(const char* op, const Tensor& y, const Tensor& upstream) {
  if (!upstream.defined()) {
    if (y.numel() != 1) throw Error("{}: the output has shape {}; reduce it, or give its gradient", op, y.shape());
    return ones_like(y);
  }
  if (upstream.shape() != y.shape() || upstream.type() != y.type()) {
    throw Error("{}: the output is {} {} but its gradient is {} {}", op, y.dtype(), y.shape(), upstream.dtype(),
                upstream.shape());
  }
  return upstream;
}

/// The emptied lists of this thread's last tape. The next one takes them over, so a steady step allocates none.
using SpareLists = detail::PerThread<TapeState>;

/// The sizes that they reached. Lists that were too long to keep are reserved anew, and so never move.
struct TapeSizes {
  size_t nodes;
  size_t records;
  size_t inputs;
  size_t saved;
};
thread_local TapeSizes last_sizes;

void swap_lists(TapeState& a, TapeState& b) {
  std::swap(a.derivatives, b.derivatives);
  std::swap(a.nodes, b.nodes);
  std::swap(a.records, b.records);
  std::swap(a.inputs, b.inputs);
  std::swap(a.saved, b.saved);
}

void recycle_lists(TapeState& tape) {
  last_sizes = {tape.nodes.size(), tape.records.size(), tape.inputs.size(), tape.saved.size()};
  if (tape.nodes.size() > TapeState::most_recycled_nodes) return;
  tape.nodes.clear();
  tape.records.clear();
  tape.inputs.clear();
  tape.saved.clear();
  tape.derivatives.rewind();
  if (TapeState* spare = SpareLists::find()) swap_lists(tape, *spare);
}

}  // namespace

Tape::Tape() : state_(std::make_unique<TapeState>()) {
  state_->id = TapeState::newest_id.fetch_add(1) + 1;
  swap_lists(*state_, SpareLists::get());
  state_->nodes.reserve(last_sizes.nodes);
  state_->records.reserve(last_sizes.records);
  state_->inputs.reserve(last_sizes.inputs);
  state_->saved.reserve(last_sizes.saved);
  state_->outer = std::exchange(TapeState::innermost, state_.get());
}

Tape::~Tape() {
  // Tapes held by pointer may end in any order.
  TapeState** link = &TapeState::innermost;
  while (*link && *link != state_.get()) link = &(*link)->outer;
  if (*link) *link = state_->outer;
  recycle_lists(*state_);
}

Tensor Tape::watch(const Tensor& x) {
  if (!x.defined() || !is_floating(x.dtype())) {
    throw Error("watch: only f32 and f64 have gradients, not {}", x.defined() ? to_string(x.dtype()) : to_string(x));
  }
  Tensor watched = x;
  const Origin given = Access::origin(x);
  const bool is_live =
      Access::is_parameter(x) || (given.kind == Origin::taped && TapeState::find(given.tape, state_.get()));
  if (!x.is_tracked() || !is_live) state_->track(watched);
  const size_t node = state_->node_of("watch", watched);
  const auto [position, is_new] = state_->leaf_positions.try_emplace(Access::origin(watched), state_->leaves.size());
  if (is_new) state_->leaves.push_back({Access::origin(watched), node});
  state_->leaves[position->second].is_watched = true;
  return watched;
}

Gradients Tape::backward(const Tensor& y, const Tensor& upstream) {
  const size_t output = output_node("backward", *state_, y);
  const std::vector<TapeState::Leaf> leaves = state_->leaves;  // a hook may add to them
  std::vector<size_t> nodes(leaves.size());
  std::ranges::transform(leaves, nodes.begin(), &TapeState::Leaf::node);
  const NoGrad no_grad;
  Sweep sweep(*state_, Sweep::Mode::consume, nodes);
  sweep.keeps_rows = true;
  sweep.seed(output, checked_upstream("backward", y, upstream));
  sweep.run();
  std::vector<Gradients::Entry> entries;
  entries.reserve(leaves.size());
  for (const TapeState::Leaf& leaf : leaves) {
    std::shared_ptr<detail::RowGradient> rows = sweep.take_rows(leaf.node);
    entries.push_back({leaf.origin, std::move(sweep.gradient(leaf.node)), std::move(rows)});
  }
  return {std::move(entries), detail::Caveats::of_backward(*state_, output)};
}

std::vector<Tensor> Tape::grad(const Tensor& y, TensorList inputs, const GradOptions& options) {
  return detail::grad(*state_, y, inputs, options);
}

std::vector<Tensor> detail::grad(TapeState& tape, const Tensor& y, TensorList inputs, const GradOptions& options) {
  const size_t output = output_node("grad", tape, y);
  const Caveats caveats = Caveats::of_grad(tape, output);
  std::vector<size_t> nodes(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    nodes[i] = tape.node_of("grad", inputs[i]);
    if (nodes[i] == TapeState::no_node) throw Error("grad: input {} is not tracked; use what tape.watch returns", i);
    caveats.check_whole("grad", inputs[i]);
  }

  Tensor upstream = checked_upstream("grad", y, options.upstream);
  std::optional<NoGrad> no_grad;
  if (!options.create_graph) {
    no_grad.emplace();
  } else if (TapeState::recording() != &tape) {
    throw Error("grad: create_graph needs this tape to be the one that is recording");
  } else if (!upstream.is_tracked()) {
    tape.track(upstream);  // all that follows from it is then tracked, which Backward::add relies on
  }
  Sweep sweep(tape, options.create_graph ? Sweep::Mode::record : Sweep::Mode::keep, nodes);
  sweep.seed(output, upstream);
  sweep.run();

  // An input that no gradient reached gets zeros.
  std::vector<Tensor> gradients(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    gradients[i] = sweep.gradient(nodes[i]);
    if (gradients[i].defined()) continue;
    gradients[i] = zeros_like(inputs[i]);
    if (options.create_graph) tape.track(gradients[i]);
  }
  return gradients;
}

void register_hook(const Tensor& x, std::function<void(Tensor& gradient)> hook) {
  TapeState* tape = TapeState::recording();
  if (tape && x.is_tracked()) tape->add_hook(tape->node_of("register_hook", x), std::move(hook), false);
}

void detail::register_taker(const Tensor& x, std::function<void(Tensor& gradient)> hook) {
  TapeState* tape = TapeState::recording();
  if (tape && x.is_tracked()) tape->add_hook(tape->node_of("backward", x), std::move(hook), true);
}

NoGrad::NoGrad() {
  ++TapeState::no_grads;
  TapeState* tape = TapeState::innermost;
  if (tape && !tape->paused) {
    tape->paused = true;
    paused_ = tape->id;
  }
}

NoGrad::~NoGrad() {
  --TapeState::no_grads;
  if (TapeState* tape = TapeState::find(paused_)) tape->paused = false;
}

}  // namespace reel
