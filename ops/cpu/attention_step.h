#pragma once

#include <reel/ops/cpu/attention.h>

// Attention from the few queries of one step of generation, whose time goes to reading the cache. Threads share out the
// positions, not the heads, so that each reads one stretch of memory, once.
namespace reel::kernels {

bool suits_attention_step(const AttentionInputs& x, const AttentionPlan& plan);

/// Fills context [batch, heads, rows, value size], whose rows are contiguous.
void attention_step(const AttentionInputs& x, double scale, const Tensor& context);

}  // namespace reel::kernels
