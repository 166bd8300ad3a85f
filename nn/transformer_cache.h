#pragma once

#include <reel/nn/multihead_attention.h>

#include <functional>
#include <vector>

namespace reel::nn {

/// What a stack keeps from step to step, for each of its layers. It grows in place.
struct TransformerCache {
  std::vector<KeyValues> past{};    ///< of the positions so far
  std::vector<KeyValues> memory{};  ///< of a decoder

  /// [rows]: how many of each row's first columns are padding, as when prompts of several lengths are to end together.
  /// Undefined for none.
  Tensor padding{};

  /// The columns so far, padding included.
  int64_t length() const { return past.empty() || !past[0].keys.defined() ? 0 : past[0].keys.size(-2); }

  /// The layer whose cross-attention is best shown as an alignment: the second-to-last (Garg et al. 2019).
  size_t aligning_layer() const { return memory.size() < 2 ? 0 : memory.size() - 2; }

  /// Of the next `time` columns, counted from each row's first real one: [rows, time], or [time] with no padding.
  Tensor next_positions(int64_t time) const;

  /// For self-attention from the next `time` columns: causal, and blind to the padding.
  Masking next_masking(int64_t time) const;

  /// `layer(x, past[index])`, as `reel::run_layer` would run it.
  Tensor run_layer(size_t index, const Tensor& x, std::function<Tensor(const Tensor&, KeyValues&)> layer);

  /// Keeps `rows` of the past and `memory_rows` of the memory, in the order given, as after a step of beam search.
  /// `memory_rows` may be left out if each row stays with its sentence.
  void keep(const Tensor& rows, const Tensor& memory_rows = {});

  /// Forgets all but the first `length` columns of the past.
  void truncate(int64_t length);
};

}  // namespace reel::nn
