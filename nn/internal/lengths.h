#pragma once

#include <reel/ops/logic.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>

namespace reel::nn {

/// x [batch, time, width] and lengths [batch] -> [batch, time], true before each length
inline Tensor real_positions(const char* layer, const Tensor& x, const Tensor& lengths) {
  if (x.dim() != 3 || lengths.shape() != Shape{x.size(0)}) {
    throw Error("{}: lengths of shape {} do not fit an input of shape {}", layer, lengths.shape(), x.shape());
  }
  for (int64_t length : lengths.to_vector<int64_t>()) {
    if (length < 0 || length > x.size(1)) {
      throw Error("{}: a length of {} does not fit shape {}", layer, length, x.shape());
    }
  }
  return length_mask(lengths, x.size(1));
}

/// x [batch, time, width] with zeros past each length. A weight of 0 alone would not hide a NaN there.
inline Tensor without_padding(const char* layer, const Tensor& x, const Tensor& lengths) {
  if (!lengths.defined() || x.dim() != 3) return x;
  const Tensor real = real_positions(layer, x, lengths);
  return all(real).item<bool>() ? x : where(unsqueeze(real, -1), x, 0);
}

}  // namespace reel::nn
