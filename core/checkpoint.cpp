// The function's ops are recorded like any others, so hooks, freezing and higher orders work as they do without a
// checkpoint. Only the tensors that those records saved are dropped, and a second call brings them back.
#include <reel/core/checkpoint.h>
#include <reel/core/cpu/basic.h>
#include <reel/core/internal/recomputation.h>
#include <reel/core/tape.h>

#include <algorithm>

namespace reel {

using detail::Access;
using detail::TapeState;

namespace {

std::span<TapeState::SavedTensor> entries(TapeState& tape, TapeState::Range range) {
  return std::span(tape.saved).subspan(range.first, range.size);
}

/// Drops the saved tensors that nothing else keeps alive. The others cost no memory.
void drop_saved(TapeState& tape, size_t checkpoint) {
  const std::span<TapeState::SavedTensor> saved = entries(tape, tape.checkpoints[checkpoint].saved);

  // Count the handles on each storage, apart from those that these records hold.
  std::unordered_map<const detail::Storage*, int64_t> other_handles;
  for (const TapeState::SavedTensor& entry : saved) {
    if (!entry.tensor.defined()) continue;
    const detail::Storage& storage = Access::storage(entry.tensor);
    int64_t& count = other_handles.try_emplace(&storage, storage.references).first->second;
    --count;
  }

  // Drop the tensors that have none. A fingerprint stays, to check the second call against.
  for (TapeState::SavedTensor& entry : saved) {
    if (!entry.tensor.defined() || other_handles.at(&Access::storage(entry.tensor)) > 0) continue;
    if (Access::elements(entry.tensor).version != entry.version) continue;  // kept, so backward reports the change
    if (!entry.fingerprint) entry.fingerprint = kernels::fingerprint(entry.tensor);
    entry.dropped_by = checkpoint;
    Access::release(entry.tensor);
  }
}

/// Undoes the `later` calls of `freeze` and `unfreeze` until it goes out of scope.
class FrozenAsBefore {
 public:
  explicit FrozenAsBefore(std::span<const TapeState::Freezing> later) {
    for (size_t i = later.size(); i-- > 0;) {
      const auto& [parameter, was_frozen] = later[i];
      undone_.push_back({parameter, std::exchange(Access::storage(parameter).frozen, was_frozen)});
    }
  }
  FrozenAsBefore(const FrozenAsBefore&) = delete;
  FrozenAsBefore& operator=(const FrozenAsBefore&) = delete;
  ~FrozenAsBefore() {
    for (; !undone_.empty(); undone_.pop_back()) {
      Access::storage(undone_.back().parameter).frozen = undone_.back().was_frozen;
    }
  }

 private:
  std::vector<TapeState::Freezing> undone_;
};

[[noreturn]] void fail_as_unrepeatable() {
  throw Error(
      "checkpoint: the function read other tensors or gave other results when backward called it again; it must not "
      "draw from a generator of its own, nor read anything that has been changed since");
}

}  // namespace

void detail::recompute(TapeState& tape, size_t position, std::vector<size_t>& recomputed) {
  const size_t checkpoint = tape.saved[position].dropped_by;
  const TapeState::Checkpoint call = tape.checkpoints[checkpoint];

  // Fetch the arguments, which an enclosing checkpoint may have dropped.
  std::vector<Tensor> arguments;
  for (size_t i = call.arguments.first; i < call.arguments.first + call.arguments.size; ++i) {
    if (is_dropped(tape.saved[i])) recompute(tape, i, recomputed);
    arguments.push_back(tape.saved[i].tensor);
  }

  // Call the function on a scratch tape, with the modes, buffers and frozen parameters of the first call.
  const Replay replay(call.modes, std::span(tape.buffer_updates).subspan(call.first_buffer_update));
  const FrozenAsBefore frozen(std::span(tape.freezings).subspan(call.first_freezing));
  const Tape scratch;
  const std::vector<TapeState::SavedTensor>& again = TapeState::innermost->saved;
  const std::vector<Tensor> results = call.function(arguments);
  if (again.size() != call.saved.size) fail_as_unrepeatable();

  // Put back what was dropped. A tensor that came out differently stays dropped: an error only if it is asked for.
  for (size_t i = 0; i < again.size(); ++i) {
    TapeState::SavedTensor& entry = tape.saved[call.saved.first + i];
    if (entry.dropped_by != checkpoint) continue;
    const Tensor& x = again[i].tensor;
    if (!x.defined() || kernels::fingerprint(x) != entry.fingerprint) continue;
    entry.tensor = Access::alias(x, Access::origin(entry.tensor));
    entry.version = Access::elements(x).version;
  }
  recomputed.push_back(checkpoint);
  if (is_dropped(tape.saved[position])) fail_as_unrepeatable();
}

void detail::drop_again(TapeState& tape, size_t checkpoint) {
  TapeState::Checkpoint& call = tape.checkpoints[checkpoint];
  bool is_needed = false;
  for (TapeState::SavedTensor& entry : entries(tape, call.saved)) {
    if (entry.dropped_by == checkpoint) Access::release(entry.tensor);
    is_needed |= entry.dropped_by == checkpoint;
  }
  if (is_needed) return;
  call.function = nullptr;
  std::ranges::fill(entries(tape, call.arguments), TapeState::SavedTensor());
}

std::vector<Tensor> checkpoint(std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function,
                               TensorList inputs) {
  const std::vector<Tensor> arguments = inputs.to_vector();
  TapeState* tape = TapeState::recording();
  if (!tape) return function(arguments);

  TapeState::Checkpoint call{.function = std::move(function),
                             .first_record = tape->records.size(),
                             .first_buffer_update = tape->buffer_updates.size(),
                             .first_freezing = tape->freezings.size()};
  const size_t first_saved = tape->saved.size();
  std::vector<Tensor> results = call.function(arguments);
  call.saved = {first_saved, tape->saved.size() - first_saved};
  call.arguments = {tape->saved.size(), arguments.size()};
  for (const Tensor& x : arguments) tape->save(x, x.is_tracked() ? Access::origin(x) : detail::Origin());
  tape->checkpoints.push_back(std::move(call));
  drop_saved(*tape, tape->checkpoints.size() - 1);
  return results;
}

namespace {
thread_local bool checkpoints_layers = false;
}

CheckpointLayers::CheckpointLayers(bool is_on) : outer_(std::exchange(checkpoints_layers, is_on)) {}

CheckpointLayers::~CheckpointLayers() { checkpoints_layers = outer_; }

bool CheckpointLayers::applies() { return checkpoints_layers && TapeState::recording(); }

Tensor checkpoint(Function function, const Tensor& x) {
  auto on_lists = [function = std::move(function)](const std::vector<Tensor>& inputs) {
    return std::vector{function(inputs[0])};
  };
  return checkpoint(std::move(on_lists), TensorList{x})[0];
}

}  // namespace reel
