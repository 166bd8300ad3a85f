#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/attention.h>
#include <reel/ops/cpu/gemm.h>
#include <reel/ops/cpu/logic.h>
#include <reel/ops/cpu/softmax.h>
#include <reel/ops/internal/attention_checks.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/matmul.h>
#include <reel/ops/shape.h>
#include <reel/ops/softmax.h>

#include <limits>

namespace reel {
namespace {

std::vector<Tensor> reference_attention(const Tensor& query, const Tensor& keys, const Tensor& values,
                                        const Tensor& mask, double scale) {
  const Tensor weights = softmax(scale * matmul(query, transpose(keys, -2, -1)), -1, mask);
  return {matmul(weights, values), weights};
}

}  // namespace

Attended attention(const Tensor& query, const Tensor& keys, const Tensor& values, const AttentionOptions& options) {
  const OpCall call(query, keys, values);
  check_attention("attention", query, keys, values);
  check_mask("attention", options.mask, resized(query.shape(), query.dim() - 1, keys.size(-2)));
  const Profiled profiled("attention");

  // Score each query against each key, and normalise over the positions that the mask allows.
  Tensor scores = kernels::gemm(query, view::transposed(keys));
  if (options.scale != 1) kernels::scale(scores, options.scale, scores);
  if (options.mask.defined()) {
    const Tensor impossible = full({}, -std::numeric_limits<double>::infinity(), scores.type());
    scores = kernels::where(options.mask, scores, impossible, scores.shape());
  }
  const Tensor weights = kernels::softmax(scores);

  const auto derivative = [scale = options.scale](Backward& b, const Tensor& query, const Tensor& keys,
                                                  const Tensor& values, const Tensor& mask, const Tensor& weights) {
    if (b.recording()) return b.delegate(reference_attention(query, keys, values, mask, scale));
    const Tensor d_context = b.grad(0);
    const Tensor d_weights = kernels::gemm(d_context, view::transposed(values));
    if (b.has_grad(1)) kernels::add(d_weights, b.grad(1), d_weights);
    const Tensor d_scores = kernels::softmax_gradient(d_weights, weights);
    if (scale != 1) kernels::scale(d_scores, scale, d_scores);
    add_product(b, 0, d_scores, keys);
    add_product(b, 1, view::transposed(d_scores), query);
    add_product(b, 2, view::transposed(weights), d_context);
  };
  const std::vector<Tensor> outputs =
      record("attention", {query, keys, values}, {kernels::gemm(weights, values), weights},
             saving(query, keys, values, options.mask, weights), derivative);
  return {outputs[0], outputs[1]};
}

}  // namespace reel
