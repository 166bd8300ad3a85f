#include <reel/core/cpu/basic.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/tape_state.h>

#include <bit>

namespace reel::detail {

TapeState* TapeState::find(uint64_t id, TapeState* first) {
  TapeState* tape = first;
  while (tape && tape->id != id) tape = tape->outer;
  return tape;
}

size_t TapeState::node_of(const char* op, const Tensor& x) {
  const Origin origin = Access::origin(x);
  if (origin.kind == Origin::off_tape && origin.tape == id) {
    throw Error(
        "{}: a tensor of shape {} was computed from this tape's tensors on another thread, where nothing recorded it; "
        "compute it on the tape's thread or, if it is meant as a constant, detach it",
        op, x.shape());
  }
  if (!x.is_tracked()) return no_node;
  if (origin.kind == Origin::taped && origin.tape == id) return origin.number;
  if (origin.kind == Origin::untaped_view) {
    throw Error(
        "{}: a view of a parameter, '{}', was taken before the tape began, so its gradient would be lost; take the "
        "view under the tape, or detach it",
        op, Access::storage(x).registration->name);
  }
  if (origin.kind == Origin::taped && !find(origin.tape, outer)) {
    throw Error(
        "{}: a tensor of shape {} is tracked by a tape that has ended, is on another thread or is inside this one; use "
        "detach(x) to carry its value over or, to keep its gradient, compute it under this tape",
        op, x.shape());
  }
  const auto [position, is_new] = leaf_positions.try_emplace(origin, leaves.size());
  if (is_new) {
    leaves.push_back({origin, add_node(x)});
    reads_outer_tape |= origin.kind == Origin::taped;
  }
  return leaves[position->second].node;
}

size_t TapeState::add_node(const Tensor& x) {
  nodes.emplace_back(x);
  return nodes.size() - 1;
}

void TapeState::track(Tensor& x) { Access::set_origin(x, origin_of(add_node(x))); }

void TapeState::save(const Tensor& x, Origin origin) {
  SavedTensor& entry = saved.emplace_back(x.defined() ? Access::alias(x, origin) : Tensor());
  if (!x.defined()) return;
  const Storage& storage = Access::elements(x);
  entry.version = storage.version;
  if (storage.is_exposed) entry.fingerprint = kernels::fingerprint(x);
}

void TapeState::add_hook(size_t node, std::function<void(Tensor&)> call, bool may_take) {
  hooks.push_back({node, nodes[node].last_hook, std::move(call), may_take});
  nodes[node].last_hook = hooks.size() - 1;
}

std::vector<size_t> TapeState::records_behind(std::span<const size_t> ends, size_t first_record) const {
  // One bit for each record, so that those on other paths cost next to nothing.
  constexpr size_t word_bits = 64;
  std::vector<uint64_t> pending((records.size() - first_record) / word_bits + 1);
  const auto reach = [&](size_t node) {
    const size_t producer = node == no_node ? none : nodes[node].producer;
    if (producer == none || producer < first_record) return;
    const size_t index = producer - first_record;
    pending[index / word_bits] |= uint64_t{1} << (index % word_bits);
  };
  for (size_t node : ends) reach(node);

  // Take the highest bit each time: a record's inputs can only set lower ones.
  std::vector<size_t> found;
  found.reserve(records.size() - first_record);
  for (size_t word = pending.size(); word-- > 0;) {
    while (pending[word] != 0) {
      const size_t bit = std::bit_width(pending[word]) - 1;
      pending[word] ^= uint64_t{1} << bit;
      found.push_back(first_record + word * word_bits + bit);
      for (size_t node : inputs_of(found.back())) reach(node);
    }
  }
  return found;
}

TapeState::Note TapeState::note_here(const char* op) const {
  if (differentiating == none) return {op, CallSite::here()};
  Note note = note_on(differentiating);
  note.is_of_derivative = true;
  return note;
}

}  // namespace reel::detail
