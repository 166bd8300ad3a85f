#pragma once

#include <reel/core/random.h>
#include <reel/core/tensor.h>

#include <vector>

namespace reel::optim {

/// Sequences of ids, padded on the right.
struct Sequences {
  Tensor ids;      ///< [batch, time]
  Tensor lengths;  ///< [batch]
};

Sequences pad_sequences(const std::vector<std::vector<int64_t>>& rows, int64_t padding = 0);

/// The most that a batch holds. 0 sets no limit, but one of the two must.
struct BatchSize {
  int64_t rows = 0;
  int64_t tokens = 0;  ///< its rows times its greatest length. A row that is longer still gets a batch to itself
};

/// Groups the positions of `lengths` into batches, like lengths together, shortest first. With a generator, equal
/// lengths mix at random and the batches come in random order; their number stays the same.
std::vector<std::vector<int64_t>> batches_by_length(const std::vector<int64_t>& lengths, const BatchSize& size,
                                                    Generator* generator = nullptr);

/// Deals a batch's rows out in turn, into `count` parts or one for each row. It serves as a `Task::split`.
std::vector<std::vector<int64_t>> deal(const std::vector<int64_t>& rows, int count);

}  // namespace reel::optim
