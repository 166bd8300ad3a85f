#include <reel/core/checkpoint.h>
#include <reel/core/cpu/basic.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/hash.h>
#include <reel/core/internal/replay.h>
#include <reel/core/internal/sweep.h>

#include <algorithm>
#include <set>

namespace reel {
namespace {

using detail::Sweep;
using detail::TapeState;

constexpr auto op = "checkpoint";

uint64_t fingerprint(const std::vector<Tensor>& tensors) {
  uint64_t hash = tensors.size();
  for (const Tensor& x : tensors) {
    if (!x.defined()) continue;
    const Tensor values = kernels::dense(x);
    const auto size = static_cast<size_t>(x.numel() * element_size(x.dtype()));
    hash = hash_bytes(hash, {reinterpret_cast<const char*>(detail::Access::bytes(values)), size});
  }
  return hash;
}

/// The record's inputs are all the tracked tensors that the function read. It saves its arguments, then those.
struct Recomputation {
  std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function;
  detail::Modes modes{};
  size_t arguments = 0, inputs = 0;
  uint64_t results = 0;

  std::vector<Tensor> call_again(const Backward& b) const {
    TapeState& tape = *TapeState::innermost;
    std::vector<Tensor> saved(arguments);
    for (size_t i = 0; i < arguments; ++i) saved[i] = b.saved(i);
    std::set<size_t> expected, read;
    for (size_t i = 0; i < inputs; ++i) expected.insert(tape.node_of(op, b.saved(arguments + i)));
    const size_t first_node = tape.nodes.size(), first_input = tape.inputs.size(), first_hook = tape.hooks.size();
    const detail::Replay replay(modes);
    std::vector<Tensor> outputs = function(saved);

    const auto comes_from_outside = [&](size_t node) {
      const bool is_outside =
          node != TapeState::no_node && (node < first_node || tape.nodes[node].reported_as != detail::Origin{});
      if (is_outside) read.insert(node);
      return is_outside;
    };
    for (size_t node : std::span(tape.inputs).subspan(first_input)) comes_from_outside(node);
    for (const Tensor& y : outputs) comes_from_outside(tape.node_of(op, y));
    // The first call has put these hooks on the outer tape, where they get the whole gradient.
    const auto is_placed = [&](const TapeState::Hook& hook) { return comes_from_outside(hook.node); };
    tape.hooks.erase(
        std::remove_if(tape.hooks.begin() + static_cast<ptrdiff_t>(first_hook), tape.hooks.end(), is_placed),
        tape.hooks.end());
    if (read != expected || fingerprint(outputs) != results) {
      throw Error(
          "checkpoint: the function read other tensors or gave other results when backward called it again; it must "
          "not draw from a generator of its own, nor capture by reference anything that changes");
    }
    return outputs;
  }

  void operator()(Backward& b) const {
    if (b.recording()) return b.delegate(call_again(b));
    const Tape own;
    TapeState& tape = *TapeState::innermost;
    std::vector<size_t> outputs, leaves(inputs), wanted;
    for (const Tensor& y : call_again(b)) outputs.push_back(tape.node_of(op, y));
    for (size_t i = 0; i < inputs; ++i) {
      leaves[i] = b.needs(i) ? tape.node_of(op, b.saved(arguments + i)) : TapeState::no_node;
      if (leaves[i] != TapeState::no_node) wanted.push_back(leaves[i]);
    }
    const NoGrad no_grad;
    Sweep sweep(tape, Sweep::Mode::consume, wanted);
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (outputs[k] != TapeState::no_node && b.has_grad(k)) sweep.seed(outputs[k], b.grad(k));
    }
    sweep.run();
    for (size_t i = 0; i < inputs; ++i) {
      if (leaves[i] != TapeState::no_node && sweep.gradient(leaves[i]).defined()) b.add(i, sweep.gradient(leaves[i]));
    }
  }
};

}  // namespace

std::vector<Tensor> checkpoint(std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function,
                               TensorList inputs) {
  const std::vector<Tensor> arguments = inputs.to_vector();
  // A traced tape is looking for a faulty op, which may be inside.
  if (!TapeState::recording() || TapeState::recording()->is_traced) return function(arguments);

  Recomputation recomputation{std::move(function)};
  std::vector<Tensor> read, results, outputs;
  std::vector<std::pair<Tensor, std::function<void(Tensor&)>>> hooks;  // on what comes from outside
  {
    const Tape scout;  // finds what the function reads, then drops all that it saved
    TapeState& tape = *TapeState::innermost;
    tape.leaves_met = &read;
    results = recomputation.function(arguments);
    for (const Tensor& y : results) outputs.push_back(tape.node_of(op, y) == TapeState::no_node ? Tensor() : detach(y));
    for (const TapeState::Hook& hook : tape.hooks) {
      for (const Tensor& x : read) {
        if (tape.node_of(op, x) == hook.node) hooks.emplace_back(x, hook.call);
      }
    }
  }
  for (const auto& [x, call] : hooks) register_hook(x, call);
  recomputation.arguments = arguments.size();
  recomputation.inputs = read.size();
  recomputation.results = fingerprint(results);

  std::vector<const Tensor*> saved;
  saved.reserve(arguments.size() + read.size());
  for (const Tensor& x : arguments) saved.push_back(&x);
  for (const Tensor& x : read) saved.push_back(&x);
  detail::append(op, read, outputs, saved, std::move(recomputation));
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].defined()) results[k] = outputs[k];
  }
  return results;
}

Tensor checkpoint(Function function, const Tensor& x) {
  auto on_lists = [function = std::move(function)](const std::vector<Tensor>& inputs) {
    return std::vector{function(inputs[0])};
  };
  return checkpoint(std::move(on_lists), TensorList{x})[0];
}

}  // namespace reel
