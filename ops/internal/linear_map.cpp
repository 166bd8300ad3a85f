#include <reel/core/record.h>
#include <reel/ops/internal/linear_map.h>

namespace reel {

Tensor linear_map(const char* op, const Tensor& x, const KernelMap& forward, const KernelMap& adjoint) {
  const Profiled profiled(op);
  return record(op, {x}, forward(x), saving(),
                [=](Backward& b) { b.add(0, linear_map(op, b.grad(), adjoint, forward)); });
}

}  // namespace reel
