#include <reel/core/internal/access.h>
#include <reel/core/internal/hidden_reads.h>
#include <reel/core/internal/op_call.h>

#include <algorithm>
#include <set>

namespace reel::detail {

HiddenReads::HiddenReads(TapeState& tape, size_t record)
    : tape_(tape),
      record_(record),
      first_new_record_(tape.records.size()),
      outer_(std::exchange(tape.hidden_reads, this)) {}

void HiddenReads::note_saved(const Tensor& x) {
  if (!x.defined()) return;
  storages_.push_back(Access::storage(x).id);
  if (x.is_tracked()) saved_.push_back(tape_.node_of("backward", x));
}

void HiddenReads::note_read(const Tensor& x) {
  if (OpCall::depth() > 0) return;  // by the kernel of one of Reel's ops
  const Origin origin = Access::origin(x);
  if (origin.kind == Origin::taped && origin.tape == tape_.id) read_.push_back(origin.number);
  note_if_captured(x);
}

void HiddenReads::note_operands(TensorList operands) {
  for (size_t i = 0; i < operands.size(); ++i) note_if_captured(operands[i]);
}

void HiddenReads::note_if_captured(const Tensor& x) {
  if (!x.defined() || x.is_tracked() || !is_floating(x.dtype())) return;
  const uint64_t storage = Access::storage(x).id;
  if (std::ranges::count(storages_, storage) > 0) return;  // the derivative has detached it on purpose
  const auto [first, size] = tape_.records[record_].outputs;
  for (size_t node = first; node < first + size; ++node) {
    if (tape_.nodes[node].storage == storage) captured_.push_back(node);
  }
}

/// The captured outputs, and the nodes read outside the ops that are saved tensors or come from them. A read does no
/// harm if the tensor then became the input of a record, as when the kernel of another user op reads it.
std::vector<size_t> HiddenReads::hidden_nodes() const {
  std::vector<size_t> hidden = captured_;
  if (read_.empty()) return hidden;
  std::set<size_t> from_saved(saved_.begin(), saved_.end());
  std::set<size_t> recorded;
  for (size_t record = first_new_record_; record < tape_.records.size(); ++record) {
    const std::span<const size_t> inputs = tape_.inputs_of(record);
    recorded.insert(inputs.begin(), inputs.end());
    if (std::ranges::none_of(inputs, [&](size_t node) { return from_saved.contains(node); })) continue;
    const auto [first, size] = tape_.records[record].outputs;
    for (size_t node = first; node < first + size; ++node) from_saved.insert(node);
  }
  for (size_t node : std::set(read_.begin(), read_.end())) {
    if (from_saved.contains(node) && !recorded.contains(node)) hidden.push_back(node);
  }
  return hidden;
}

Tensor HiddenReads::guarded(const Tensor& gradient) const {
  std::vector<Tensor> inputs{gradient};
  for (size_t node : hidden_nodes()) inputs.push_back(Access::alias(gradient, tape_.origin_of(node)));
  if (inputs.size() == 1) return gradient;
  const char* op = tape_.records[record_].name;
  const char* remedy = captured_.empty()
                           ? "reads a saved tensor outside the ops; write it in ops, or give it a reference for when "
                             "b.recording(). If it is constant in that tensor piece by piece, read detach(x)"
                           : "uses an output that it captured; pass that by saving(...)";
  return record(op, inputs, gradient, saving(), [op, remedy, count = inputs.size()](Backward& b) {
    for (size_t i = 1; i < count; ++i) {
      if (b.needs(i)) throw Error("{}: has a first derivative only, since that derivative {}", op, remedy);
    }
    b.add(0, b.grad());
  });
}

}  // namespace reel::detail
