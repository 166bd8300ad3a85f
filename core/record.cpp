#include <reel/core/internal/access.h>
#include <reel/core/internal/anomaly.h>
#include <reel/core/internal/hidden_reads.h>
#include <reel/core/internal/precision.h>
#include <reel/core/internal/registration.h>
#include <reel/core/record.h>

#include <algorithm>

namespace reel::detail {
namespace {

bool can_have_gradient(const Tensor& x) { return x.defined() && is_floating(x.dtype()); }

/// The origin of a result that an unrecorded op computes from `x`, where no `NoGrad` asked for a constant.
Origin origin_after(const Tensor& x) {
  const Origin origin = Access::origin(x);
  if (!x.is_tracked()) return origin.kind <= Origin::off_tape ? origin : Origin();
  if (origin.kind == Origin::taped) return {.kind = Origin::off_tape, .tape = origin.tape};
  const uint64_t now = TapeState::newest_id.load(std::memory_order_relaxed);
  std::atomic<uint64_t>& last_use = Access::storage(x).registration->last_untaped_use;
  if (last_use.load(std::memory_order_relaxed) != now) last_use.store(now, std::memory_order_relaxed);
  return {.kind = Origin::untaped_result, .tape = now, .number = origin.number};
}

/// The origin of a constant that is computed from two others. Two untaped results join their ranges of parameters.
Origin joined(const Origin& a, const Origin& b) {
  if (a.kind != Origin::untaped_result || b.kind != Origin::untaped_result) return std::max(a, b);
  const uint64_t first = std::min(a.number, b.number);
  const uint64_t last = std::max(a.number + a.further, b.number + b.further);
  return {Origin::untaped_result, static_cast<uint32_t>(last - first), std::max(a.tape, b.tape), first};
}

/// Sets the origins of an unrecorded op's outputs. They remember their inputs', so that a lost gradient can be
/// reported.
void make_constants(TensorList inputs, std::span<Tensor> outputs, TapeState* tape) {
  Origin origin;
  bool is_frozen_layer = false;
  const bool is_under_no_grad = tape ? tape->paused : TapeState::no_grads > 0;
  for (size_t i = 0; i < inputs.size() && !is_under_no_grad; ++i) {
    if (Access::origin(inputs[i]).kind == Origin::constant) continue;
    origin = joined(origin, origin_after(inputs[i]));
    is_frozen_layer |= tape && Access::is_parameter(inputs[i]);
  }
  if (is_frozen_layer) {  // its mode, and that of the layers around it, does not matter to an optimizer step
    tape->has_run_frozen = true;
    tape->latest = TapeState::no_node;
    if (origin.kind == Origin::unguarded) origin = {};
  }
  for (Tensor& y : outputs) {
    const Origin::Kind kind = Access::origin(y).kind;
    const bool stays_with_parameter = !tape && (kind == Origin::parameter || kind == Origin::untaped_view);
    if (!stays_with_parameter) Access::set_origin(y, can_have_gradient(y) ? origin : Origin());
  }
}

/// The origin that a saved tensor has when the derivative gets it. An output of the op is tracked by then. A parameter
/// stays frozen or not as it is now, whatever happens to it before backward.
Origin origin_when_saved(TapeState& tape, const char* name, const Tensor& x, std::span<const Tensor> outputs) {
  const Origin origin = Access::origin(x);
  for (size_t k = 0; k < outputs.size(); ++k) {
    const bool is_output = Access::is_same_view(x, outputs[k]) && origin == Access::origin(outputs[k]);
    if (is_output && can_have_gradient(x)) return tape.origin_of(tape.records.back().outputs.first + k);
  }
  if (!x.is_tracked()) return {};
  return origin.kind == Origin::parameter ? tape.origin_of(tape.node_of(name, x)) : origin;
}

/// Throws if an op has read a weight without its adapter. The products see to that themselves. A view keeps the
/// adapter, and that of a tied output layer is no part of the embedding.
void check_adapters_apply(const char* name, TensorList inputs, std::span<const Tensor> outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!has_adapter(inputs[i])) continue;
    const std::string_view op = name;
    const bool is_view = !outputs.empty() && has_adapter(outputs[0]);
    if (!is_view && op != "linear" && op != "matmul" && op != "embedding") refuse_adapted(name, inputs[i]);
  }
}

}  // namespace

bool is_recorded(TensorList inputs) {
  if (!TapeState::recording()) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_tracked()) return true;
  }
  return false;
}

bool observe(const char* name, TensorList inputs, std::span<Tensor> outputs) {
  if (adapted_weights.load(std::memory_order_relaxed) > 0) check_adapters_apply(name, inputs, outputs);
  if (detecting_anomalies) check_forward(name, inputs, outputs);
  TapeState* tape = TapeState::innermost;
  if (tape && tape->hidden_reads) tape->hidden_reads->note_operands(inputs);
  if (is_recorded(inputs)) return true;
  make_constants(inputs, outputs, tape);
  if (tape && tape->tracer) tape->tracer(name, inputs, outputs, false);
  return false;
}

void* room_on_tape(size_t size, size_t alignment) { return TapeState::innermost->derivatives.take(size, alignment); }

void append(const char* name, TensorList inputs, std::span<Tensor> outputs, std::span<const Tensor* const> saved,
            StoredDerivative derivative) {
  TapeState& tape = *TapeState::innermost;
  const size_t record = tape.records.size();
  const size_t first_input = tape.inputs.size();

  // Look up the inputs' nodes, and note the constants that an optimizer must hear of.
  const char* unguarded_layer = nullptr;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t node = tape.node_of(name, inputs[i]);
    tape.inputs.push_back(node);
    const Origin origin = Access::origin(inputs[i]);
    if (node != TapeState::no_node) {
      tape.nodes[node].first_use = std::min(tape.nodes[node].first_use, record);
    } else if (origin.kind == Origin::untaped_result) {
      tape.untaped.insert(origin);
    } else if (origin.kind == Origin::unguarded && origin.tape == tape.id) {
      unguarded_layer = tape.unguarded_input_layers[origin.number];
    }
  }

  // Add the record, and a node for each output.
  const size_t first_output = tape.nodes.size();
  tape.records.push_back({name,
                          backward_precision(),
                          {first_input, inputs.size()},
                          {first_output, outputs.size()},
                          {tape.saved.size(), saved.size()},
                          std::move(derivative)});
  for (const Tensor& y : outputs) {
    const size_t node = tape.add_node(y);
    tape.nodes[node].producer = record;
    if (y.defined() && !Access::is_weight(y)) Access::storage(y).was_recorded.store(true, std::memory_order_relaxed);
  }

  // Save before the outputs get their new origins, since a saved output is recognised by its old one.
  for (const Tensor* x : saved) tape.save(*x, origin_when_saved(tape, name, *x, outputs));
  for (size_t k = 0; k < outputs.size(); ++k) {
    Access::set_origin(outputs[k], can_have_gradient(outputs[k]) ? tape.origin_of(first_output + k) : Origin());
  }
  if (unguarded_layer && !outputs.empty()) tape.unguarded.push_back({first_output, unguarded_layer});
  tape.latest = outputs.empty() ? TapeState::no_node : first_output;

  // Only anomaly detection and tracing need the call site.
  if (!detecting_anomalies && !tape.tracer) return;
  tape.notes.resize(record + 1);
  tape.notes[record] = tape.note_here(name);
  if (tape.tracer) tape.tracer(name, inputs, outputs, true);
}

}  // namespace reel::detail
