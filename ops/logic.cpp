#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/ops/cpu/logic.h>
#include <reel/ops/internal/activated.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/internal/linear_map.h>
#include <reel/ops/internal/promotion.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>

#include <cmath>

namespace reel {
namespace {

using kernels::Comparison;

Tensor compare(Comparison op, const Operand& a, const Operand& b) {
  const Promoted x("compare", a, b, Promoted::exact_dtype(a, b));
  const Profiled profiled(x.op);
  return kernels::compare(op, x.a, x.b, x.shape);
}

Tensor as_boolean(const char* op, const Tensor& x) {
  const OpCall call(x);
  check_dtype(op, "an operand", x, DType::boolean);
  return x;
}

Tensor triangle(const char* op, const Tensor& x, int64_t diagonal, bool is_lower) {
  const OpCall call(x);
  if (x.dim() < 2) throw Error("{}: shape {} holds no matrix", op, x.shape());
  const auto keep = [=](const Tensor& x) { return kernels::triangle(x, diagonal, is_lower); };
  return linear_map(op, x, keep, keep);
}

/// Either bound may be null.
Tensor clamped(const Tensor& x, const Operand* low, const Operand* high) {
  const OpCall call(x);
  const std::optional<double> least = low ? Promoted::number(*low) : -INFINITY;
  const std::optional<double> most = high ? Promoted::number(*high) : INFINITY;
  if (is_floating(x.dtype()) && least && most && *least <= *most) {
    return activated(
        "clamp", {kernels::Activation::clamp, *least, *most}, x,
        [](const Tensor& g, const Tensor& x, kernels::Activation f) { return where((x < f.a) | (x > f.b), 0, g); });
  }
  Tensor y = low ? where(x < *low, *low, x) : x;
  if (high) y = where(y > *high, *high, y);
  for (const Operand* bound : {low, high}) {  // a NaN compares false, and so has not acted yet
    if (!bound || !is_floating(y.dtype())) continue;
    const Tensor is_nan = compare(Comparison::not_equal, *bound, *bound);
    if (any(is_nan).item<bool>()) y = where(is_nan, *bound, y);
  }
  return y;
}

}  // namespace

Tensor operator==(const Operand& a, const Operand& b) { return compare(Comparison::equal, a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return compare(Comparison::not_equal, a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return compare(Comparison::less, a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare(Comparison::less_equal, a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return compare(Comparison::greater, a, b); }
Tensor operator>=(const Operand& a, const Operand& b) { return compare(Comparison::greater_equal, a, b); }

Tensor operator&(const Tensor& a, const Tensor& b) { return where(as_boolean("&", a), as_boolean("&", b), false); }
Tensor operator|(const Tensor& a, const Tensor& b) { return where(as_boolean("|", a), true, as_boolean("|", b)); }
Tensor operator~(const Tensor& x) { return as_boolean("~", x) == false; }

Tensor isnan(const Tensor& x) { return compare(Comparison::not_equal, x, x); }
Tensor isinf(const Tensor& x) { return (x == INFINITY) | (x == -INFINITY); }
Tensor isfinite(const Tensor& x) { return (x < INFINITY) & (x > -INFINITY); }

bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol) {
  const OpCall call(a, b);
  const Tensor u = cast(detach(a), DType::f64);
  const Tensor v = cast(detach(b), DType::f64);
  const Tensor finite_v = where(isfinite(v), v, 0);
  const Tensor is_close =
      (u == v) | (isfinite(v) & (abs(where(isnan(u), INFINITY, u) - finite_v) <= atol + rtol * abs(finite_v)));
  return all(is_close).item<bool>();
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  const Promoted x("where", a, b, DType::boolean);
  const OpCall call(condition);
  check_dtype("where", "the condition", condition, DType::boolean);
  const Profiled profiled(x.op);
  const Tensor y = kernels::where(condition, x.a, x.b, broadcast_shapes("where", condition.shape(), x.shape));
  return record("where", {x.a, x.b}, y, saving(condition), [](Backward& b, const Tensor& condition) {
    add_broadcast(b, 0, [&] { return where(condition, b.grad(), 0); });
    add_broadcast(b, 1, [&] { return where(condition, 0, b.grad()); });
  });
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  const OpCall call(x, mask);
  check_dtype("masked_fill", "the mask", mask, DType::boolean);
  check_broadcasts_to("masked_fill", mask.shape(), x.shape());
  if (is_floating(x.dtype())) return where(mask, value, x);
  return where(mask, Promoted::exactly("masked_fill", value, x.type()), x);
}

Tensor clamp(const Tensor& x, const Operand& low, const Operand& high) { return clamped(x, &low, &high); }
Tensor clamp_min(const Tensor& x, const Operand& low) { return clamped(x, &low, nullptr); }
Tensor clamp_max(const Tensor& x, const Operand& high) { return clamped(x, nullptr, &high); }

Tensor tril(const Tensor& x, int64_t diagonal) { return triangle("tril", x, diagonal, true); }
Tensor triu(const Tensor& x, int64_t diagonal) { return triangle("triu", x, diagonal, false); }

Tensor length_mask(const Tensor& lengths, int64_t time) {
  const OpCall call(lengths);
  check_dtype("length_mask", "lengths", lengths, DType::i64);
  return arange(time) < unsqueeze(lengths, -1);
}

}  // namespace reel
