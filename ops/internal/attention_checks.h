#pragma once

#include <reel/core/internal/geometry.h>
#include <reel/ops/internal/checks.h>

namespace reel {

inline void check_attention(const char* op, const Tensor& query, const Tensor& keys, const Tensor& values) {
  check_floats(op, {query, keys, values});
  const int64_t last = query.dim() - 1;
  if (last < 1 || keys.dim() != query.dim() || values.dim() != query.dim() ||
      keys.shape() != resized(query.shape(), last - 1, keys.size(-2)) ||
      values.shape() != resized(keys.shape(), last, values.size(-1))) {
    throw Error("{}: needs a query [..., q, d], keys [..., s, d] and values [..., s, v], but got {}, {} and {}", op,
                query.shape(), keys.shape(), values.shape());
  }
}

/// An undefined mask passes.
inline void check_mask(const char* op, const Tensor& mask, const Shape& weights) {
  if (!mask.defined()) return;
  check_dtype(op, "the mask", mask, DType::boolean);
  check_broadcasts_to(op, mask.shape(), weights);
}

}  // namespace reel
