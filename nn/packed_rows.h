#pragma once

#include <reel/nn/multihead_attention.h>

namespace reel::nn {

/// A padded batch without its padding, so that a stack of layers does no work there.
class PackedRows {
 public:
  /// x [batch, time, width], and lengths [batch] or undefined for whole rows. An `x` that is packed already stays so.
  PackedRows(const Tensor& x, const Tensor& lengths);

  /// The masking for self-attention among the packed rows. A mask and a bias are cut to the longest length.
  Masking masking(Masking of_padded = {}) const;

  /// y [tokens, width] -> [batch, time, width], with zeros for the padding
  Tensor padded(const Tensor& y) const;

  Tensor rows;     ///< [tokens, width]
  Tensor lengths;  ///< [batch]

 private:
  Shape shape_;
  Tensor positions_;  // [tokens]: where each lies in the flattened batch
};

}  // namespace reel::nn
