#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/softmax.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/softmax.h>

#include <limits>

namespace reel {
namespace {

constexpr double masked_score = -std::numeric_limits<double>::infinity();

Tensor softmax_of_rows(const Tensor& x) {
  const Profiled profiled("softmax");
  const Tensor y = kernels::softmax(x);
  return record("softmax", {x}, y, saving(y), [](Backward& b, const Tensor& y) {
    const Tensor g = b.grad();
    b.add(0, b.recording() ? y * (g - sum(g * y, -1, true)) : kernels::softmax_gradient(g, y));
  });
}

Tensor log_softmax_of_rows(const Tensor& x) {
  const Profiled profiled("log_softmax");
  const Tensor y = kernels::log_softmax(x);
  return record("log_softmax", {x}, y, saving(y), [](Backward& b, const Tensor& y) {
    const Tensor g = b.grad();
    const Tensor p = exp(y);
    b.add(0, where(sum(p, -1, true) == 0, 0, g - p * sum(g, -1, true)));
  });
}

/// Applies the mask, and then `of_rows`, which works on the last dimension, along `dim`.
Tensor softmax_along(const char* op, Tensor (*of_rows)(const Tensor&), Tensor x, int64_t dim, const Tensor& mask) {
  const OpCall call(x, mask);
  check_floats(op, {x});
  if (mask.defined()) {
    check_dtype(op, "the mask", mask, DType::boolean);
    check_broadcasts_to(op, mask.shape(), x.shape());
    x = where(mask, x, masked_score);
  }
  if (x.dim() == 0) return squeeze(softmax_along(op, of_rows, unsqueeze(x, 0), dim, {}), 0);
  if (resolve_dim(op, dim, x.shape()) == x.dim() - 1) return of_rows(x);
  return transpose(of_rows(transpose(x, dim, -1)), dim, -1);
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim, const Tensor& mask) {
  return softmax_along("softmax", softmax_of_rows, x, dim, mask);
}

Tensor log_softmax(const Tensor& x, int64_t dim, const Tensor& mask) {
  return softmax_along("log_softmax", log_softmax_of_rows, x, dim, mask);
}

}  // namespace reel
