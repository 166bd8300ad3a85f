#include <reel/core/internal/access.h>
#include <reel/core/internal/anomaly.h>
#include <reel/core/internal/precision.h>
#include <reel/core/internal/tape_state.h>
#include <reel/core/record.h>

#include <algorithm>

namespace reel::detail {
namespace {

bool is_same_handle(const Tensor& a, const Tensor& b) {
  return Access::origin(a) == Access::origin(b) && Access::bytes(a) == Access::bytes(b) && a.shape() == b.shape() &&
         a.strides() == b.strides();
}

/// On the newest record.
void take_note(TapeState& tape, TensorList inputs, std::span<const Tensor> outputs) {
  TapeState::Note note{tape.records.back().name};
  if (tape.differentiating == SIZE_MAX) {
    note.site = CallSite::here();
  } else {
    const TapeState::Note origin = tape.note_on(tape.differentiating);
    note = {origin.op, origin.site, true};
  }
  if (tape.is_traced) {
    note.inputs = inputs.to_vector();
    note.outputs.assign(outputs.begin(), outputs.end());
  }
  tape.notes.resize(tape.records.size());
  tape.notes.back() = std::move(note);
}

}  // namespace

TapeState* TapeState::find(uint64_t id) {
  TapeState* tape = innermost;
  while (tape && tape->id != id) tape = tape->outer;
  return tape;
}

size_t TapeState::node_of(const char* op, const Tensor& x) {
  if (!x.is_tracked()) return no_node;
  const Origin origin = Access::origin(x);
  if (origin.tape == id) return origin.node;
  if (origin.tape == Origin::untaped_view) {
    throw Error(
        "{}: a view of a parameter, of shape {}, was taken before the tape began, so its gradient would be lost; "
        "take the view under the tape, or detach it",
        op, x.shape());
  }
  if (origin.tape != Origin::parameter && !find(origin.tape)) {
    throw Error(
        "{}: a tensor of shape {} is tracked by a tape that has ended or is on another thread; "
        "use detach(x) to carry its value over or, to keep its gradient, compute it under this tape",
        op, x.shape());
  }
  const auto [leaf, is_new] = leaves.try_emplace(origin, nodes.size());
  if (is_new) nodes.push_back({x.shape(), x.type(), origin});
  if (is_new && leaves_met) leaves_met->push_back(x);
  return leaf->second;
}

void TapeState::track(Tensor& x) {
  Access::set_origin(x, {id, nodes.size()});
  nodes.push_back({x.shape(), x.type()});
}

bool is_recorded(TensorList inputs) {
  if (!TapeState::recording()) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_tracked()) return true;
  }
  return false;
}

bool observe(const char* name, TensorList inputs, std::span<const Tensor> outputs) {
  if (detecting_anomalies) check_forward(name, inputs, outputs);
  return is_recorded(inputs);
}

void append(const char* name, TensorList inputs, std::span<Tensor> outputs, std::span<const Tensor* const> saved,
            std::function<void(Backward&)> derivative) {
  TapeState& tape = *TapeState::innermost;
  const size_t first_input = tape.inputs.size(), first_saved = tape.saved.size();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t node = tape.inputs.emplace_back(tape.node_of(name, inputs[i]));
    if (node != TapeState::no_node)
      tape.nodes[node].first_use = std::min(tape.nodes[node].first_use, tape.records.size());
  }

  const size_t first_output = tape.nodes.size();
  for (const Tensor* tensor : saved) {
    TapeState::SavedTensor& entry = tape.saved.emplace_back();
    if (!tensor->defined()) continue;
    entry = {*tensor, Access::storage(*tensor).version};
    // A saved output has to be the tracked one, or a second derivative would take it for a constant.
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (outputs[k].defined() && is_floating(outputs[k].dtype()) && is_same_handle(*tensor, outputs[k])) {
        Access::set_origin(entry.tensor, {tape.id, first_output + k});
      }
    }
  }
  for (Tensor& output : outputs) {
    tape.track(output);
    if (!output.defined() || !is_floating(output.dtype())) Access::set_origin(output, {});
  }
  tape.records.push_back({name,
                          backward_precision(),
                          {first_input, inputs.size()},
                          {first_output, outputs.size()},
                          {first_saved, saved.size()},
                          std::move(derivative)});
  if (detecting_anomalies || tape.is_traced) take_note(tape, inputs, outputs);
}

}  // namespace reel::detail
