#include <reel/core/cpu/basic.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/widening.h>
#include <reel/ops/internal/gradcheck/trace.h>

#include <algorithm>

namespace reel::checking {

using detail::Access;

Trace::Trace(const Objective& objective, bool copies) : copies_(copies) {
  for (const Tensor& x : objective.tensors) changing_.insert(Access::storage(x).id);
  tracked_ = changing_;
}

Trace::View Trace::view_of(const Tensor& x) {
  std::vector<int64_t> layout(x.shape().begin(), x.shape().end());
  layout.insert(layout.end(), x.strides().begin(), x.strides().end());
  return {Access::storage(x).id, Access::offset(x), std::move(layout)};
}

TapeState::Tracer Trace::tracer() {
  return [this](const char* name, TensorList inputs, std::span<const Tensor> outputs, bool is_recorded) {
    if (is_recorded) {
      add_record(name, inputs, outputs);
    } else {
      follow_cut(name, inputs, outputs);
    }
  };
}

void Trace::add_record(const char* name, TensorList inputs, std::span<const Tensor> outputs) {
  const bool is_users = OpCall::depth() == 0;
  const bool has_narrowed = detail::is_widening() && detail::Widening::current->has_op_narrowed(inputs, outputs);
  Op op{name, {}, {}, {}, is_users, is_users && has_narrowed};
  for (size_t i = 0; i < inputs.size(); ++i) {
    op.inputs.push_back(kept(inputs[i]));
    op.cuts.push_back(cut_behind(inputs[i]));
  }
  for (const Tensor& y : outputs) {
    op.outputs.push_back(kept(y));
    if (!holds_floats(y)) continue;
    tracked_.insert(Access::storage(y).id);
    cut_storages_.erase(Access::storage(y).id);  // it was the op's own forward pass that detached
    cut_views_.erase(view_of(y));
  }
  ops.push_back(std::move(op));
}

/// For an op that is not recorded: marks its outputs with the cut behind its inputs or, if it is the first op to read a
/// detached value, with itself.
void Trace::follow_cut(const char* name, TensorList inputs, std::span<const Tensor> outputs) {
  std::optional<TapeState::Note> cut;
  bool reads_detached = false;
  for (size_t i = 0; i < inputs.size() && !cut; ++i) {
    cut = cut_behind(inputs[i]);
    reads_detached |= holds_floats(inputs[i]) && tracked_.contains(Access::storage(inputs[i]).id);
  }
  if (!cut && !reads_detached) return;
  for (const Tensor& y : outputs) {
    if (!holds_floats(y)) continue;
    const bool is_view = tracked_.contains(Access::storage(y).id);
    const bool is_same = inputs.size() == 1 && Access::is_same_view(y, inputs[0]);
    if (!cut && is_view && (is_same || OpCall::depth() > 1)) continue;  // the op that does the work is yet to come
    const TapeState::Note note = cut ? *cut : TapeState::innermost->note_here(name);
    if (is_view) {
      cut_views_[view_of(y)] = note;
    } else {
      cut_storages_[Access::storage(y).id] = note;
    }
  }
}

std::optional<TapeState::Note> Trace::cut_behind(const Tensor& x) const {
  if (!holds_floats(x) || x.is_tracked()) return std::nullopt;
  if (const auto found = cut_storages_.find(Access::storage(x).id); found != cut_storages_.end()) return found->second;
  const auto found = cut_views_.empty() ? cut_views_.end() : cut_views_.find(view_of(x));
  return found == cut_views_.end() ? std::nullopt : std::optional(found->second);
}

/// Only the objective's tensors and the buffers ever change, so the others need no copy.
Tensor Trace::kept(const Tensor& x) {
  if (!holds_floats(x)) return {};
  const detail::Storage& storage = Access::storage(x);
  const bool is_buffer = storage.registration && !storage.is_weight;
  if (!is_buffer && !(copies_ && changing_.contains(storage.id))) return detach(x);
  Tensor& snapshot = snapshots_[{view_of(x), Access::elements(x).version}];
  if (!snapshot.defined()) snapshot = kernels::clone(x);
  return snapshot;
}

void Trace::finish(const Pass& pass) {
  const TapeState& tape = pass.tape();
  values_.resize(tape.nodes.size());
  for (size_t k = 0; k < pass.nodes().size(); ++k) values_[pass.nodes()[k]] = kept(pass.watched()[k]);
  for (size_t record = 0; record < ops.size(); ++record) {
    std::ranges::copy(ops[record].outputs,
                      values_.begin() + static_cast<ptrdiff_t>(tape.records[record].outputs.first));
    for (size_t i = 0; size_t node : tape.inputs_of(record)) {
      if (node != TapeState::no_node && !values_[node].defined()) values_[node] = ops[record].inputs[i];
      ++i;
    }
  }
}

bool Trace::is_like(const Trace& other) const {
  const auto have_same_shape = [](const Tensor& a, const Tensor& b) {
    return a.defined() == b.defined() && a.shape() == b.shape();
  };
  const auto is_same_op = [&](const Op& a, const Op& b) {
    return std::string_view(a.name) == b.name && std::ranges::equal(a.inputs, b.inputs, have_same_shape);
  };
  return std::ranges::equal(ops, other.ops, is_same_op) && std::ranges::equal(values_, other.values_, have_same_shape);
}

const Tensor& Trace::value(size_t node) const {
  static const Tensor none;
  return node < values_.size() ? values_[node] : none;
}

Trace trace_of(const Objective& objective) {
  Trace trace(objective, true);
  trace.finish(Pass(objective, trace.tracer()));
  return trace;
}

}  // namespace reel::checking
