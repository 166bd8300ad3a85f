#pragma once

#include <reel/optim/batching.h>

#include <algorithm>

namespace reel::seq2seq {

/// Of a loss's arguments.
inline void check_pairs(const optim::Sequences& source, const optim::Sequences& target) {
  if (source.ids.dim() != 2 || target.ids.dim() != 2 || source.ids.size(0) != target.ids.size(0) ||
      source.lengths.shape() != Shape{source.ids.size(0)} || target.lengths.shape() != source.lengths.shape()) {
    throw Error("seq2seq: sources {} with lengths {} do not pair up with targets {} with lengths {}",
                source.ids.shape(), source.lengths.shape(), target.ids.shape(), target.lengths.shape());
  }
  const std::vector<int64_t> lengths = target.lengths.to_vector<int64_t>();
  if (lengths.empty() || std::ranges::min(lengths) < 2 || std::ranges::max(lengths) > target.ids.size(1)) {
    throw Error("seq2seq: a loss needs targets whose lengths are from 2, a start and a token, to their width {}",
                target.ids.size(1));
  }
}

}  // namespace reel::seq2seq
