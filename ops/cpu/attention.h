#pragma once

#include <reel/core/tensor.h>

#include <vector>

// Attention, some queries at a time. The results lie in memory as their inputs do, so that joining heads copies
// nothing.
namespace reel::kernels {

/// query [..., rows, size], keys [..., positions, size] and values [..., positions, value size], none of them empty.
/// The mask and the bias broadcast to the weights, or are undefined.
struct AttentionInputs {
  Tensor query, keys, values, mask, bias;
};

struct Span {
  int64_t first, size;
};

struct AttentionPlan {
  std::vector<Span> queries, keys;  ///< of each sequence
  Shape weights;                    ///< the sequences, unless there is only one, then [..., queries, positions]
  bool causal = false;
  double scale = 1;
  double dropout = 0;
  uint64_t key = 0;  ///< of its draw over `weights`

  double kept_scale() const { return dropout < 1 ? 1 / (1 - dropout) : 0; }
};

Tensor attend(const AttentionInputs& x, const AttentionPlan& plan);

struct AttentionGradients {
  Tensor query, keys, values;
};

/// It adds to `d_bias`, unless that is undefined.
AttentionGradients attend_gradient(const AttentionInputs& x, const AttentionPlan& plan, const Tensor& g,
                                   const Tensor& d_bias);

}  // namespace reel::kernels
