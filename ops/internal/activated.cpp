#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/internal/activated.h>
#include <reel/ops/internal/checks.h>

namespace reel {

Tensor activated(const char* name, kernels::Activation f, const Tensor& x, GradientInOps gradient) {
  const OpCall call(x);
  check_floats(name, {x});
  const Profiled profiled(name);
  const Tensor y = kernels::activate(f, x);
  return record(name, {x}, y, saving(f.saves_output() ? y : x), [f, gradient](Backward& b, const Tensor& saved) {
    b.add(0, b.recording() ? gradient(b.grad(), saved, f) : kernels::activation_gradient(f, b.grad(), saved));
  });
}

}  // namespace reel
