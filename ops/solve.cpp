// The ops of linalg.h that solve linear systems. Their derivatives' products are never rounded to bf16.
#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/precision.h>
#include <reel/ops/cpu/linalg.h>
#include <reel/ops/internal/batches.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/internal/linalg.h>
#include <reel/ops/linalg.h>
#include <reel/ops/logic.h>
#include <reel/ops/matmul.h>

#include <cmath>

namespace reel::linalg {
namespace {

using kernels::LU;

/// The x with a x = b, or a^T x = b. The derivatives use the same factors again.
Tensor solve_by(const char* op, const LU& lu, const Tensor& a, const Tensor& b, bool transposes) {
  const Profiled profiled(op);
  const Tensor x = kernels::lu_solve(lu, b, transposes);
  const auto derivative = [=](Backward& b, const Tensor& a, const Tensor& x, const Tensor& factors,
                              const Tensor& pivots) {
    const PrecisionGuard unrounded(Precision::f32);
    const Tensor d_b = solve_by(op, {factors, pivots}, a, b.grad(), !transposes);
    add_broadcast(b, 0, [&] { return transposes ? matmul(x, transposed(-d_b)) : matmul(-d_b, transposed(x)); });
    b.add(1, d_b);
  };
  return record(op, {a, b}, x, saving(a, x, lu.factors, lu.pivots), derivative);
}

LU factored(const char* op, const Tensor& a) {
  check_square(op, a);
  const Profiled profiled(op);
  return kernels::lu_factor(op, a);
}

/// `b` as matrices, in the batch that it has together with `a`.
Tensor right_sides(const char* op, const Tensor& a, const Tensor& b, bool is_vector) {
  check_floats(op, {a, b});
  const Tensor columns = is_vector ? unsqueeze(b, -1) : b;
  if (columns.dim() < 2 || columns.size(-2) != a.size(-1)) {
    throw Error("{}: matrices [..., n, n] need a right side [..., n, columns], but got {} and {}", op, a.shape(),
                b.shape());
  }
  return with_batch(columns, broadcast_shapes(op, batch_of(a), batch_of(columns)));
}

Tensor identities_like(const Tensor& a) { return with_batch(eye(a.size(-1), a.type()), batch_of(a)); }

SignAndLog log_determinant(const char* op, const Tensor& a) {
  const OpCall call(a);
  const LU lu = factored(op, a);
  const auto [sign, logarithm] = kernels::sign_and_log_determinant(lu);
  const auto derivative = [op](Backward& b, const Tensor& a, const Tensor& factors, const Tensor& pivots) {
    const Tensor scaled = unsqueeze(unsqueeze(b.grad(), -1), -1) * eye(a.size(-1), a.type());
    b.add(0, solve_by(op, {factors, pivots}, a, scaled, true));
  };
  return {sign, record(op, {a}, logarithm, saving(a, lu.factors, lu.pivots), derivative)};
}

}  // namespace

Tensor substitute(const Tensor& a, const Tensor& b, bool is_upper, bool has_unit_diagonal) {
  const Profiled profiled("solve_triangular");
  const Tensor x = kernels::triangular_solve(a, b, is_upper, has_unit_diagonal);
  return record("solve_triangular", {a, b}, x, saving(a, x), [=](Backward& b, const Tensor& a, const Tensor& x) {
    const PrecisionGuard unrounded(Precision::f32);
    const Tensor d_b = substitute(transposed(a), b.grad(), !is_upper, has_unit_diagonal);
    add_broadcast(b, 0, [&] {
      const Tensor whole = matmul(-d_b, transposed(x));
      const int64_t gap = has_unit_diagonal ? 1 : 0;
      return is_upper ? triu(whole, gap) : tril(whole, -gap);
    });
    b.add(1, d_b);
  });
}

Tensor solve(const Tensor& a, const Tensor& b) {
  const OpCall call(a, b);
  check_square("solve", a);
  const bool is_vector = b.dim() == 1 || b.shape() == sizes_between(a.shape(), 0, a.dim() - 1);
  const Tensor columns = right_sides("solve", a, b, is_vector);
  const Tensor x = solve_by("solve", factored("solve", a), a, columns, false);
  return is_vector ? squeeze(x, -1) : x;
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, const TriangularOptions& options) {
  const OpCall call(a, b);
  constexpr auto op = "solve_triangular";
  check_square(op, a);
  const bool is_vector = b.dim() == 1;
  const bool turns_b = !options.left && b.dim() > 1;  // x a = b is a^T x^T = b^T
  const Tensor columns = right_sides(op, a, turns_b ? transposed(b) : b, is_vector);
  if (!options.unitriangular) kernels::check_diagonals(op, a);
  const Tensor x =
      substitute(options.left ? a : transposed(a), columns, options.upper == options.left, options.unitriangular);
  if (is_vector) return squeeze(x, -1);
  return turns_b ? contiguous(transposed(x)) : x;
}

Tensor inv(const Tensor& a) {
  const OpCall call(a);
  const Profiled profiled("inv");
  const LU lu = factored("inv", a);
  const Tensor y = kernels::lu_solve(lu, identities_like(a), false);
  return record("inv", {a}, y, saving(y), [](Backward& b, const Tensor& y) {
    const PrecisionGuard unrounded(Precision::f32);
    b.add(0, matmul(transposed(y), matmul(-b.grad(), transposed(y))));
  });
}

Tensor logdet(const Tensor& a) {
  const auto [sign, logarithm] = log_determinant("logdet", a);
  return logarithm + where(sign < 0, NAN, zeros({}, a.type()));
}

SignAndLog slogdet(const Tensor& a) { return log_determinant("slogdet", a); }

}  // namespace reel::linalg
