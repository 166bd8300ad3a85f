#include <reel/nn/internal/initial.h>
#include <reel/nn/linear.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/matmul.h>

namespace reel::nn {

Linear::Linear(const Scope& scope, int64_t in, int64_t out, const LinearOptions& options) {
  const Initializer initial = uniform_by_size("Linear", in);
  check_shape("Linear", "the tied weight", options.tied_weight, {out, in});
  weight = options.tied_weight.defined()
               ? scope.tie("weight", options.tied_weight)
               : scope.parameter("weight", {out, in}, options.init ? options.init : initial, Role::linear);
  if (options.bias) bias = scope.parameter("bias", {out}, initial);
}

Tensor Linear::operator()(const Tensor& x) const { return linear(x, weight, bias); }

}  // namespace reel::nn
