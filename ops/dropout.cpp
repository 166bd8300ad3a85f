#include <reel/core/creation.h>
#include <reel/core/internal/modes.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/dropout.h>
#include <reel/ops/dropout.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/views.h>

namespace reel {

Tensor dropout(const Tensor& x, double p) {
  const OpCall call(x);
  check_floats("dropout", {x});
  check_probability("dropout", "p", p);
  Generator* generator = detail::mode().generator;
  if (p == 0) return unchanged("dropout", x);
  if (!generator) return detail::in_evaluation("dropout", unchanged("dropout", x));
  const Profiled profiled("dropout");
  const double scale = p < 1 ? 1 / (1 - p) : 0;
  const auto [y, kept] = kernels::dropout(x, {(*generator)(), 1 - p}, scale);
  return record("dropout", {x}, y, saving(kept), [scale](Backward& b, const Tensor& kept) {
    b.add(0, b.recording() ? b.grad() * kept * scale : kernels::dropout_again(b.grad(), kept, scale));
  });
}

Tensor dropout2d(const Tensor& x, double p) {
  const OpCall call(x);
  check_floats("dropout2d", {x});
  check_probability("dropout2d", "p", p);
  if (x.dim() < 3) throw Error("dropout2d: the input must be [batch, channels, ...], not {}", x.shape());
  if (p == 0 || !detail::mode().generator) return dropout(x, p);
  Shape channels = x.shape();
  for (int64_t d = 2; d < x.dim(); ++d) channels[d] = 1;
  return x * dropout(ones(channels, x.type()), p);
}

}  // namespace reel
