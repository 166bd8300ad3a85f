#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/anomaly.h>
#include <reel/core/internal/setting.h>
#include <reel/core/internal/sweep.h>
#include <reel/core/internal/view.h>

#include <algorithm>

namespace reel {

using detail::Access;
using detail::Sweep;
using detail::TapeState;

namespace {

Tensor sum_of(const Tensor& a, const Tensor& b) {
  const Tensor sum = empty(a.shape(), a.type());
  kernels::add(a, b, sum);
  return record("add", {a, b}, sum, saving(), [](Backward& backward) {
    backward.add(0, backward.grad());
    backward.add(1, backward.grad());
  });
}

size_t position(const TapeState::Record& record, TapeState::Range range, const char* what, size_t index) {
  if (index >= range.size) throw Error("{}: its derivative asks for {} {} of {}", record.name, what, index, range.size);
  return range.first + index;
}

size_t input_node(const TapeState& tape, size_t record, size_t input) {
  return tape.inputs[position(tape.records[record], tape.records[record].inputs, "input", input)];
}

size_t tracked_input_node(const TapeState& tape, size_t record, size_t input) {
  const size_t node = input_node(tape, record, input);
  if (node == TapeState::no_node) {
    throw Error("{}: input {} is a constant; its derivative must ask needs({}) first", tape.records[record].name, input,
                input);
  }
  return node;
}

size_t output_node(const TapeState& tape, size_t record, size_t output) {
  return position(tape.records[record], tape.records[record].outputs, "output", output);
}

}  // namespace

Sweep::Sweep(TapeState& tape, Mode mode, const std::vector<size_t>& wanted)
    : tape_(tape), mode_(mode), slots_(tape.nodes.size()), first_record_(tape.records.size()) {
  for (size_t node : wanted) {
    slots_[node].wanted = slots_[node].needed = true;
    first_record_ = std::min(first_record_, tape.nodes[node].first_use);
  }
  mark_needed(first_record_);
  if (detecting_anomalies) inspector = check_backward;
}

void Sweep::run() {
  run_back_to(first_record_);
  for (size_t node = 0; node < slots_.size(); ++node) flush(node);
}

bool Sweep::needs_an_input(size_t record) const {
  for (size_t node : tape_.inputs_of(record)) {
    if (node != TapeState::no_node && slots_[node].needed) return true;
  }
  return false;
}

void Sweep::mark_needed(size_t first_record) {
  slots_.resize(tape_.nodes.size());
  for (size_t record = first_record; record < tape_.records.size(); ++record) {
    if (!needs_an_input(record)) continue;
    const auto [first, size] = tape_.records[record].outputs;
    for (size_t node = first; node < first + size; ++node) slots_[node].needed = true;
  }
}

void Sweep::run_back_to(size_t first_record) {
  if (hooks_seen_ < tape_.hooks.size()) schedule_new_hooks();
  call_hooks(SIZE_MAX);
  for (size_t record = tape_.records.size(); record-- > first_record;) {
    visit(record);
    if (!hooks_due_.empty()) call_hooks(record);
  }
}

void Sweep::visit(size_t record) {
  const auto [first, size] = tape_.records[record].outputs;
  if (first >= slots_.size()) return;  // recorded by a hook on the output
  bool reached = false;
  for (size_t node = first; node < first + size; ++node) {
    flush(node);
    reached |= slots_[node].gradient.defined();
  }
  if (!reached) return;
  if (needs_an_input(record)) {
    inspector ? inspector(*this, record, [&] { differentiate(record); }) : differentiate(record);
  }
  for (size_t node = first; node < first + size; ++node) {
    if (!slots_[node].wanted) slots_[node].gradient = {};
  }
}

void Sweep::schedule_new_hooks() {
  for (size_t i = tape_.hooks.size(); i-- > hooks_seen_;)
    hooks_due_.emplace_back(tape_.nodes[tape_.hooks[i].node].first_use, i);
  hooks_seen_ = tape_.hooks.size();
  std::ranges::stable_sort(hooks_due_, {}, [](const auto& due) { return due.first; });
}

/// A gradient is final once backward has passed the earliest record that reads its node.
void Sweep::call_hooks(size_t passed) {
  for (; !hooks_due_.empty() && hooks_due_.back().first >= passed; hooks_due_.pop_back()) {
    const auto [node, call, may_take] = tape_.hooks[hooks_due_.back().second];
    flush(node);
    if (!slots_[node].needed || !slots_[node].gradient.defined()) continue;
    Tensor gradient = mode_ == Mode::record ? slots_[node].gradient : destination(node).tensor;
    call(gradient);
    if (may_take && !gradient.defined()) {
      slots_[node].gradient = {};
      continue;
    }
    const TapeState::Node& of = tape_.nodes[node];
    if (!gradient.defined() || gradient.shape() != of.shape || gradient.type() != of.type) {
      throw Error("register_hook: a hook left {} {} as the gradient of {} {}", gradient.dtype(), gradient.shape(),
                  of.type.dtype, of.shape);
    }
    if (mode_ == Mode::record && !gradient.is_tracked()) tape_.track(gradient);
    slots_[node].gradient = mode_ == Mode::record ? gradient : detach(gradient);
    slots_[node].owned = false;
  }
}

void Sweep::differentiate(size_t index) {
  TapeState::Record& record = tape_.records[index];
  if (!record.derivative) {
    throw Error("{}: an earlier backward has freed this record; tape.grad keeps the records", record.name);
  }
  const Profiled profiled(record.name, true);
  const PrecisionGuard guard(record.precision);
  // Taken out of the list, which moves if the derivative is recorded.
  const auto derivative = mode_ == Mode::consume ? std::exchange(record.derivative, nullptr) : record.derivative;
  const auto [first, size] = record.saved;
  const Setting differentiating(tape_.differentiating, index);
  Backward backward(*this, index);
  derivative(backward);
  if (mode_ != Mode::consume) return;
  for (size_t i = first; i < first + size; ++i) tape_.saved[i].tensor = {};
}

void Sweep::accumulate(size_t node, const Tensor& gradient) {
  Slot& slot = slots_[node];
  if (!slot.gradient.defined()) {
    slot.gradient = mode_ == Mode::record ? gradient : detach(gradient);
  } else if (mode_ != Mode::record && (slot.owned || Access::is_exclusive(slot.gradient))) {
    kernels::add(slot.gradient, gradient, slot.gradient);
  } else {
    slot.gradient = sum_of(slot.gradient, gradient);
  }
}

Destination Sweep::destination(size_t node) {
  Slot& slot = slots_[node];
  const bool accumulate = slot.gradient.defined();
  if (!accumulate) {
    slot.gradient = empty(tape_.nodes[node].shape, tape_.nodes[node].type);
  } else if (!slot.owned && !Access::is_exclusive(slot.gradient)) {
    slot.gradient = kernels::clone(slot.gradient);
  }
  slot.owned = true;
  return {slot.gradient, accumulate};
}

void Sweep::defer_product(Backward& b, size_t input, const Tensor& left, const Tensor& right, Multiply multiply) {
  b.first_order_only();
  b.sweep_.defer(b.record_, tracked_input_node(b.sweep_.tape_, b.record_, input), left, right, multiply);
}

void Sweep::defer(size_t record, size_t node, const Tensor& left, const Tensor& right, Multiply multiply) {
  constexpr int64_t deep_enough = 256;  // a deeper product is no faster, and its factors leave the cache
  Slot& slot = slots_[node];
  if (inspector) return multiply({left}, {right}, destination(node));
  // A transpose that is taken afresh at each step would otherwise keep the steps apart.
  if (const size_t original = tape_.nodes[node].transpose_of; original != TapeState::no_node && !slot.wanted) {
    return defer(record, original, view::transposed(right), view::transposed(left), multiply);
  }
  if (slot.deferred && slot.deferred->precision != precision()) flush(node);
  if (!slot.deferred)
    slot.deferred = std::make_unique<Deferred>(Deferred{tape_.records[record].name, precision(), multiply});
  slot.deferred->lefts.push_back(left);
  slot.deferred->rights.push_back(right);
  slot.deferred->depth += left.size(-1);
  if (slot.deferred->depth >= deep_enough || record == tape_.nodes[node].first_use) flush(node);
}

void Sweep::flush(size_t node) {
  const std::unique_ptr<Deferred> deferred = std::move(slots_[node].deferred);
  if (!deferred) return;
  const Profiled profiled(deferred->op, true);
  const PrecisionGuard guard(deferred->precision);
  deferred->multiply(deferred->lefts, deferred->rights, destination(node));
}

Backward::Backward(Sweep& sweep, size_t record)
    : sweep_(sweep), record_(record), first_new_record_(sweep.tape_.records.size()) {}

bool Backward::has_grad(size_t output) const {
  return sweep_.gradient(output_node(sweep_.tape_, record_, output)).defined();
}

Tensor Backward::grad(size_t output) const {
  const size_t node = output_node(sweep_.tape_, record_, output);
  if (sweep_.gradient(node).defined()) return sweep_.gradient(node);
  Tensor none = zeros(sweep_.tape_.nodes[node].shape, sweep_.tape_.nodes[node].type);
  if (recording() && is_floating(none.dtype())) sweep_.tape_.track(none);
  return none;
}

bool Backward::needs(size_t input) const {
  const size_t node = input_node(sweep_.tape_, record_, input);
  return node != TapeState::no_node && sweep_.slots_[node].needed;
}

Shape Backward::shape(size_t input) const {
  return sweep_.tape_.nodes[tracked_input_node(sweep_.tape_, record_, input)].shape;
}

void Backward::add(size_t input, const Tensor& gradient) {
  if (!needs(input)) return;
  const TapeState& tape = sweep_.tape_;
  const size_t node = input_node(tape, record_, input);
  if (!gradient.defined() || gradient.shape() != tape.nodes[node].shape || gradient.type() != tape.nodes[node].type) {
    throw Error("{}: its derivative gave {} {} for input {}, which is {} {}", tape.records[record_].name,
                gradient.dtype(), gradient.shape(), input, tape.nodes[node].type.dtype, tape.nodes[node].shape);
  }
  // While recording, every upstream gradient is tracked, so a result that is not was computed outside the ops.
  if (!gradient.is_tracked()) first_order_only();
  sweep_.accumulate(node, gradient);
}

bool Backward::recording() const { return sweep_.mode_ == Sweep::Mode::record; }

void Backward::delegate(TensorList outputs) {
  TapeState& tape = sweep_.tape_;
  const char* name = tape.records[record_].name;
  if (!recording()) throw Error("{}: its derivative may delegate only while recording", name);
  std::vector<size_t> nodes(outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) nodes[k] = tape.node_of(name, outputs[k]);
  sweep_.mark_needed(first_new_record_);
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (nodes[k] != TapeState::no_node && has_grad(k)) sweep_.accumulate(nodes[k], grad(k));
  }
  sweep_.slots_.resize(tape.nodes.size());  // those sums may have been recorded
  sweep_.run_back_to(first_new_record_);
}

void Backward::first_order_only() const {
  if (recording()) {
    throw Error("{}: has a first derivative only, so create_graph cannot pass through it",
                sweep_.tape_.records[record_].name);
  }
}

Destination Backward::destination(size_t input) {
  first_order_only();
  return sweep_.destination(tracked_input_node(sweep_.tape_, record_, input));
}

Tensor Backward::accumulator(size_t input) {
  const Destination to = destination(input);
  if (!to.accumulate) kernels::fill(to.tensor, 0);
  return to.tensor;
}

Tensor Backward::saved(size_t index) const {
  const TapeState::Record& record = sweep_.tape_.records[record_];
  const auto& [tensor, version] = sweep_.tape_.saved[position(record, record.saved, "saved tensor", index)];
  if (tensor.defined() && Access::storage(tensor).version != version) {
    throw Error(
        "{}: a tensor of shape {} that it saved has been changed since, as by an optimizer step before backward",
        record.name, tensor.shape());
  }
  return tensor;
}

}  // namespace reel
