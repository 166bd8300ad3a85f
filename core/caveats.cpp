#include <reel/core/internal/access.h>
#include <reel/core/internal/caveats.h>
#include <reel/core/internal/registration.h>

#include <algorithm>
#include <unordered_set>

namespace reel::detail {
namespace {

bool is_from_outer_tape(const TapeState::Leaf& leaf) { return leaf.origin.kind == Origin::taped && !leaf.is_watched; }

/// The nodes that `ends` were computed from, in one step or more.
std::unordered_set<size_t> nodes_behind(const TapeState& tape, std::span<const size_t> ends) {
  std::unordered_set<size_t> nodes;
  for (size_t record : tape.records_behind(ends)) {
    nodes.insert(tape.inputs_of(record).begin(), tape.inputs_of(record).end());
  }
  nodes.erase(TapeState::no_node);
  return nodes;
}

/// An untaped result knows only a range of parameter numbers that it may come from. A parameter in that range counts
/// only if its last use with no tape is at least as recent as the result, going by tape ids.
bool may_come_from(const Origin& result, const Tensor& parameter) {
  const uint64_t number = Access::origin(parameter).number;
  const uint64_t last_use = Access::storage(parameter).registration->last_untaped_use;
  return result.number <= number && number <= result.number + result.further && last_use >= result.tape;
}

std::string name_of(const Tensor& x) {
  if (Access::is_parameter(x)) return fmt::format("'{}'", Access::storage(x).registration->name);
  return fmt::format("a tensor of shape {}", x.shape());
}

}  // namespace

std::shared_ptr<const Caveats> Caveats::of_backward(const TapeState& tape, size_t output) {
  if (tape.buffer_updates.empty() && tape.untaped.empty() && tape.unguarded.empty() && !tape.outer) return nullptr;
  auto caveats = std::make_shared<Caveats>(of_grad(tape, output));
  caveats->untaped_ = tape.untaped;
  caveats->buffers = oldest_of_each(tape.buffer_updates);
  if (!tape.unguarded.empty()) caveats->find_unguarded(tape, output);
  return caveats;
}

Caveats Caveats::of_grad(const TapeState& tape, size_t output) {
  Caveats caveats;
  for (const Origin& result : tape.untaped) {
    if (result.tape >= tape.id) caveats.concurrent_.insert(result);
  }
  if (tape.reads_outer_tape) caveats.find_cuts(tape, output);
  return caveats;
}

void Caveats::find_unguarded(const TapeState& tape, size_t output) {
  std::unordered_map<size_t, const char*> layers;  // for each node whose gradient passes one
  for (const auto& [node, layer] : tape.unguarded) layers.emplace(node, layer);
  for (size_t record : tape.records_behind({&output, 1})) {
    const auto [first, size] = tape.records[record].outputs;
    for (size_t node = first; node < first + size; ++node) {
      const auto found = layers.find(node);
      if (found == layers.end()) continue;
      const char* layer = found->second;
      for (size_t input : tape.inputs_of(record)) layers.emplace(input, layer);
    }
  }
  for (const TapeState::Leaf& leaf : tape.leaves) {
    if (layers.contains(leaf.node)) unguarded_[leaf.origin] = layers.at(leaf.node);
  }
}

/// Follows the leaves that `output` depends on into the tapes that computed them, and from there further out.
void Caveats::find_cuts(const TapeState& tape, size_t output) {
  std::unordered_set<size_t> reached = nodes_behind(tape, {&output, 1});
  reached.insert(output);
  std::map<uint64_t, std::vector<size_t>> ends;  // nodes of each outer tape
  for (const TapeState::Leaf& leaf : tape.leaves) {
    if (is_from_outer_tape(leaf) && reached.contains(leaf.node)) ends[leaf.origin.tape].push_back(leaf.origin.number);
  }
  for (const TapeState* outer = tape.outer; outer; outer = outer->outer) {
    reached = nodes_behind(*outer, ends[outer->id]);
    for (size_t node : reached) cut_.insert(outer->origin_of(node));
    for (const TapeState::Leaf& leaf : outer->leaves) {
      if (!reached.contains(leaf.node)) continue;
      cut_.insert(leaf.origin);
      if (is_from_outer_tape(leaf)) ends[leaf.origin.tape].push_back(leaf.origin.number);
    }
  }
}

void Caveats::merge(const Caveats& other) {
  buffers.insert(buffers.end(), other.buffers.begin(), other.buffers.end());
  buffers = oldest_of_each(buffers);
  untaped_.insert(other.untaped_.begin(), other.untaped_.end());
  concurrent_.insert(other.concurrent_.begin(), other.concurrent_.end());
  cut_.insert(other.cut_.begin(), other.cut_.end());
  unguarded_.insert(other.unguarded_.begin(), other.unguarded_.end());
}

void Caveats::check_whole(const char* op, const Tensor& x) const {
  if (cut_.contains(Access::origin(x))) {
    throw Error(
        "{}: part of the gradient of {} is on an outer tape, which computed a tensor from it that the inner tape read; "
        "stay on one tape or, if the gradient is meant to stop at that tensor, detach it",
        op, name_of(x));
  }
  const auto may_come_from_x = [&](const Origin& result) { return may_come_from(result, x); };
  if (Access::is_parameter(x) && std::ranges::any_of(concurrent_, may_come_from_x)) {
    throw Error(
        "{}: part of the gradient of {} is lost, since the tape read a tensor that another thread computed from it "
        "meanwhile; compute that on the tape's thread or, if it is meant as a constant, detach it",
        op, name_of(x));
  }
}

bool Caveats::read_untaped_result_of(const Tensor& parameter) const {
  return std::ranges::any_of(untaped_, [&](const Origin& result) { return may_come_from(result, parameter); });
}

const char* Caveats::unguarded_layer(const Tensor& parameter) const {
  const auto found = unguarded_.find(Access::origin(parameter));
  return found == unguarded_.end() ? nullptr : found->second;
}

}  // namespace reel::detail
