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

/// The most that a batch holds. 0 is no limit; set at least one of the two.
struct BatchSize {
  int64_t rows = 0;
  int64_t tokens = 0;  ///< rows x the longest row's length. A row that is longer than this gets a batch to itself
};

/// Groups the indices of `lengths` into batches of similar length, shortest first. With a generator, rows of equal
/// length are shuffled and so are the batches; the number of batches stays the same.
std::vector<std::vector<int64_t>> batches_by_length(const std::vector<int64_t>& lengths, const BatchSize& size,
                                                    Generator* generator = nullptr);

/// Deals a batch's rows out like cards: deal({1, 2, 3}, 2) is {{1, 3}, {2}}. With fewer rows than `count`, each row is
/// a part. It can serve as a `Task::split`.
std::vector<std::vector<int64_t>> deal(const std::vector<int64_t>& rows, int count);

}  // namespace reel::optim
