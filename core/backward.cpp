// `Backward`: what a derivative sees of the sweep.
#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/internal/hidden_reads.h>
#include <reel/core/internal/sweep.h>

namespace reel {

using detail::Sweep;
using detail::TapeState;

namespace {

[[noreturn, gnu::noinline]] void refuse_position(const char* op, const char* what, size_t index, size_t count) {
  throw Error("{}: its derivative asks for {} {} of {}", op, what, index, count);
}

size_t position(const TapeState::Record& record, const TapeState::Range& range, const char* what, size_t index) {
  if (index >= range.size) refuse_position(record.name, what, index, range.size);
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

void Sweep::defer_product(Backward& b, size_t input, const Tensor& left, const Tensor& right, Multiply multiply) {
  b.first_order_only();
  b.sweep_.defer(b.record_, tracked_input_node(b.sweep_.tape_, b.record_, input), left, right, multiply);
}

bool Sweep::keep_as_rows(Backward& b, size_t input, const Tensor& ids, const Tensor& values) {
  Sweep& sweep = b.sweep_;
  const size_t node = sweep.receiver(tracked_input_node(sweep.tape_, b.record_, input));
  const TapeState::Node& table = sweep.tape_.nodes[node];
  const bool is_unseen = table.producer == TapeState::none && table.last_hook == TapeState::none && !sweep.inspector;
  if (!sweep.keeps_rows || !is_unseen || sweep.gradient(node).defined()) return false;
  KeptRows& kept = sweep.kept_rows_[node];
  if (!detail::are_few_rows(kept.count + ids.numel(), table.shape[0])) return false;
  kept.parts.push_back({kernels::clone(ids), values});
  kept.count += ids.numel();
  return true;
}

Backward::Backward(Sweep& sweep, size_t record)
    : sweep_(sweep), record_(record), first_new_record_(sweep.tape_.records.size()) {}

bool Backward::has_grad(size_t output) const {
  return sweep_.gradient(output_node(sweep_.tape_, record_, output)).defined();
}

Tensor Backward::grad(size_t output) const {
  const size_t node = output_node(sweep_.tape_, record_, output);
  if (const Tensor& gradient = sweep_.gradient(node); gradient.defined()) return gradient;
  Tensor zero = zeros(sweep_.tape_.nodes[node].shape, sweep_.tape_.nodes[node].type);
  if (recording() && is_floating(zero.dtype())) sweep_.tape_.track(zero);
  return zero;
}

bool Backward::needs(size_t input) const { return sweep_.is_needed(input_node(sweep_.tape_, record_, input)); }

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
  if (!recording()) return sweep_.accumulate(sweep_.receiver(node), gradient);
  // While recording, every upstream gradient is tracked, so a result that is not was computed outside the ops.
  if (!gradient.is_tracked()) first_order_only();
  sweep_.accumulate(sweep_.receiver(node), tape.hidden_reads ? tape.hidden_reads->guarded(gradient) : gradient);
}

bool Backward::recording() const { return sweep_.mode_ == Sweep::Mode::record; }

void Backward::delegate(TensorList outputs) {
  TapeState& tape = sweep_.tape_;
  const char* name = tape.records[record_].name;
  if (!recording()) throw Error("{}: its derivative may delegate only while recording", name);
  std::vector<size_t> seeds;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const size_t node = tape.node_of(name, outputs[k]);
    if (node == TapeState::no_node || !has_grad(k)) continue;
    sweep_.accumulate(node, grad(k));
    seeds.push_back(node);
  }
  sweep_.run_from(seeds, first_new_record_, {});
}

void Backward::first_order_only() const {
  if (recording()) {
    throw Error("{}: has a first derivative only, so create_graph cannot pass through it",
                sweep_.tape_.records[record_].name);
  }
}

Destination Backward::destination(size_t input) {
  first_order_only();
  return sweep_.destination(sweep_.receiver(tracked_input_node(sweep_.tape_, record_, input)));
}

Tensor Backward::accumulator(size_t input) {
  const Destination to = destination(input);
  if (!to.accumulate) kernels::fill(to.tensor, 0);
  return to.tensor;
}

Tensor Backward::saved(size_t index) const {
  const TapeState::Record& record = sweep_.tape_.records[record_];
  return sweep_.saved(record_, position(record, record.saved, "saved tensor", index));
}

}  // namespace reel
