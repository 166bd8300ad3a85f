#include <reel/nn/normalization.h>
#include <reel/ops/normalization.h>

namespace reel::nn {

LayerNorm::LayerNorm(const Scope& scope, int64_t size, const LayerNormOptions& options)
    : weight(scope.parameter("weight", {size}, init::constant(1))),
      bias(options.bias ? scope.parameter("bias", {size}, init::constant(0)) : Tensor()),
      eps(options.eps) {}

Tensor LayerNorm::operator()(const Tensor& x) const { return layer_norm(x, weight, bias, eps); }

}  // namespace reel::nn
