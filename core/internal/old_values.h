#pragma once

#include <reel/core/tensor.h>

#include <span>
#include <vector>

namespace reel::detail {

/// A tensor's elements as they were before a change.
struct OldValue {
  explicit OldValue(const Tensor& x);

  /// Writes them back, which advances the version like any other write.
  void write_back() const { tensor.assign(elements); }

  /// Writes them back and resets the version, so that no tape notices that they were ever changed.
  void undo() const;

  Tensor tensor;
  Tensor elements;
  uint64_t version;
};

/// The oldest value of each tensor, from the newest change to the oldest: the order in which to write them back.
std::vector<OldValue> oldest_of_each(std::span<const OldValue> values);

}  // namespace reel::detail
