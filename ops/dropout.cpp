#include <reel/core/cpu/random.h>
#include <reel/core/creation.h>
#include <reel/core/mode.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/elementwise.h>
#include <reel/ops/dropout.h>
#include <reel/ops/internal/checks.h>

namespace reel {

Tensor dropout(const Tensor& x, double p) {
  check_floats("dropout", {x});
  check_probability("dropout", "p", p);
  Generator* generator = training_generator();
  if (!generator || p == 0) return x;
  const Profiled profiled("dropout");
  const Tensor mask = empty(x.shape(), x.type());
  kernels::fill_bernoulli(mask, (*generator)(), 1 - p, p < 1 ? 1 / (1 - p) : 0);
  return record("dropout", {x}, kernels::binary(kernels::Binary::multiply, x, mask, x.shape()), saving(mask),
                [](Backward& b, const Tensor& mask) { b.add(0, b.grad() * mask); });
}

}  // namespace reel
