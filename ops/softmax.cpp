#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/column_softmax.h>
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

Tensor softmax_gradient_in_ops(const Tensor& g, const Tensor& y, int64_t dim, bool is_log) {
  if (!is_log) return y * (g - sum(g * y, dim, true));
  const Tensor p = exp(y);
  return where(sum(p, dim, true) == 0, 0, g - p * sum(g, dim, true));
}

/// Along the last dimension, or another that suits the kernels for columns.
Tensor fused_softmax(const char* op, const Tensor& x, int64_t dim, bool is_log) {
  const Profiled profiled(op);
  const bool by_rows = dim == x.dim() - 1;
  const auto of_rows = is_log ? kernels::log_softmax : kernels::softmax;
  const Tensor y = by_rows ? of_rows(x) : kernels::column_softmax(x, dim, is_log);
  return record(op, {x}, y, saving(y), [=](Backward& b, const Tensor& y) {
    if (b.recording()) return b.add(0, softmax_gradient_in_ops(b.grad(), y, dim, is_log));
    if (!by_rows) return b.add(0, kernels::column_softmax_gradient(b.grad(), y, dim, is_log));
    b.add(0, is_log ? kernels::log_softmax_gradient(b.grad(), y) : kernels::softmax_gradient(b.grad(), y));
  });
}

Tensor softmax_along(const char* op, Tensor x, int64_t dim, const Tensor& mask, bool is_log) {
  const OpCall call(x, mask);
  check_floats(op, {x});
  if (mask.defined()) {
    check_dtype(op, "the mask", mask, DType::boolean);
    check_broadcasts_to(op, mask.shape(), x.shape());
    x = where(mask, x, masked_score);
  }
  if (x.dim() == 0) return squeeze(softmax_along(op, unsqueeze(x, 0), dim, {}, is_log), 0);
  dim = resolve_dim(op, dim, x.shape());
  const int64_t last = x.dim() - 1;
  if (dim == last || kernels::suits_column_softmax(x.shape(), dim)) return fused_softmax(op, x, dim, is_log);
  return transpose(fused_softmax(op, transpose(x, dim, last), last, is_log), dim, last);
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t dim, const Tensor& mask) {
  return softmax_along("softmax", x, dim, mask, false);
}

Tensor log_softmax(const Tensor& x, int64_t dim, const Tensor& mask) {
  return softmax_along("log_softmax", x, dim, mask, true);
}

}  // namespace reel
