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

/// Groups the positions of `lengths` into batches of at most `batch_size`, like lengths together, shortest first.
/// With a generator, equal lengths mix at random, and the batches come in random order.
std::vector<std::vector<int64_t>> batches_by_length(const std::vector<int64_t>& lengths, int64_t batch_size,
                                                    Generator* generator = nullptr);

}  // namespace reel::optim
