// The decompositions of linalg.h. Their derivatives' products are never rounded to bf16.
#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/precision.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/linalg.h>
#include <reel/ops/internal/batches.h>
#include <reel/ops/internal/linalg.h>
#include <reel/ops/linalg.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/matmul.h>
#include <reel/ops/reduce.h>
#include <reel/ops/slice.h>

namespace reel::linalg {
namespace {

/// [n, n]: ones below the diagonal, and halves on it
Tensor lower_shares(const Tensor& a) {
  const int64_t n = a.size(-1);
  return tril(ones({n, n}, a.type())) - 0.5 * eye(n, a.type());
}

/// From `slopes`, which hold for symmetric changes, to the gradient of what `kernels::symmetrize` read.
Tensor gradient_as_read(const Tensor& slopes, const Tensor& are_symmetric) {
  const Tensor both = slopes + transposed(slopes);
  return all(are_symmetric).item<bool>() ? 0.5 * both : both * where(are_symmetric, 0.5, lower_shares(slopes));
}

/// [..., k] -> [..., k, k]: 1 / (values[j] - values[i]) at (i, j), and 0 on the diagonal
Tensor inverse_gaps(const Tensor& values) {
  const Tensor is_diagonal = eye(values.size(-1), DType::boolean);
  return where(is_diagonal, 0, 1 / where(is_diagonal, 1, unsqueeze(values, -2) - unsqueeze(values, -1)));
}

/// The gradient of a matrix with at least as many rows as columns.
Tensor tall_qr_gradient(const Tensor& q, const Tensor& r, const Tensor& d_q, const Tensor& d_r) {
  const Tensor m = matmul(r, transposed(d_r)) - matmul(transposed(d_q), q);
  const Tensor lower = m * lower_shares(m);
  const Tensor times_r = d_q + matmul(q, lower + transposed(lower));
  return transposed(substitute(r, transposed(times_r), true));
}

/// A wide matrix is a square one, which fixes Q, beside further columns, which Q turns into the rest of R.
void add_qr_gradient(Backward& b, const Tensor& a, const Tensor& q, const Tensor& r) {
  const PrecisionGuard unrounded(Precision::f32);
  const int64_t k = q.size(-1);
  if (k == a.size(-1)) return b.add(0, tall_qr_gradient(q, r, b.grad(0), b.grad(1)));
  const Tensor d_rest = slice(b.grad(1), -1, k);
  const Tensor d_q = b.grad(0) + matmul(slice(a, -1, k), transposed(d_rest));
  const Tensor d_square = tall_qr_gradient(q, slice(r, -1, 0, k), d_q, slice(b.grad(1), -1, 0, k));
  b.add(0, cat({d_square, matmul(q, d_rest)}, -1));
}

/// The part of a full U's or Vh's gradient that is for the first k vectors along `dim`.
Tensor for_singular_vectors(const Tensor& gradient, int64_t dim, int64_t k) {
  if (any(slice(detach(gradient), dim, k)).item<bool>()) {
    throw Error("svd: the vectors past the first {} are arbitrary, and have no gradient; set .full_matrices = false",
                k);
  }
  return slice(gradient, dim, 0, k);
}

void add_svd_gradient(Backward& b, const Tensor& full_u, const Tensor& s, const Tensor& full_vh) {
  const PrecisionGuard unrounded(Precision::f32);
  const int64_t k = s.size(-1);
  const Tensor u = slice(full_u, -1, 0, k);
  const Tensor vh = slice(full_vh, -2, 0, k);
  const Tensor across = unsqueeze(s, -2);
  const Tensor down = unsqueeze(s, -1);

  // The gradient is left Vh + U right. Each output adds to one of the two.
  Tensor left = u * unsqueeze(b.grad(1), -2);
  if (b.has_grad(0)) {
    const Tensor d_u = for_singular_vectors(b.grad(0), -1, k);
    const Tensor turns = matmul(transposed(u), d_u);
    left = left + matmul(u, (turns - transposed(turns)) * inverse_gaps(square(s)) * across);
    if (u.size(-2) > k) left = left + (d_u - matmul(u, turns)) / across;
  }
  if (!b.has_grad(2)) return b.add(0, matmul(left, vh));
  const Tensor d_vh = for_singular_vectors(b.grad(2), -2, k);
  const Tensor turns = matmul(d_vh, transposed(vh));
  Tensor right = matmul((transposed(turns) - turns) * inverse_gaps(square(s)) * down, vh);
  if (vh.size(-1) > k) right = right + (d_vh - matmul(turns, vh)) / down;
  b.add(0, matmul(left, vh) + matmul(u, right));
}

}  // namespace

/// A symmetric change dA moves L by L P, where P is the lower triangle of L^-1 dA L^-T with its diagonal halved.
Tensor cholesky(const Tensor& a) {
  const OpCall call(a);
  check_square("cholesky", a);
  const Profiled profiled("cholesky");
  const auto [l, are_symmetric] = kernels::symmetrize(a);
  kernels::cholesky_in_place("cholesky", l);
  return record("cholesky", {a}, l, saving(l, are_symmetric),
                [](Backward& b, const Tensor& l, const Tensor& are_symmetric) {
                  const PrecisionGuard unrounded(Precision::f32);
                  const Tensor upper = transposed(l);
                  const Tensor middle = matmul(upper, b.grad()) * lower_shares(l);
                  const Tensor slopes = substitute(upper, transposed(substitute(upper, middle, true)), true);
                  b.add(0, gradient_as_read(slopes, are_symmetric));
                });
}

QR qr(const Tensor& a) {
  const OpCall call(a);
  check_matrices("qr", a);
  const Profiled profiled("qr");
  const std::vector<Tensor> factors = kernels::qr(a);
  const std::vector<Tensor> y = record("qr", {a}, factors, saving(a, factors[0], factors[1]), add_qr_gradient);
  return {y[0], y[1]};
}

Eigenpairs eigh(const Tensor& a) {
  const OpCall call(a);
  check_square("eigh", a);
  const Profiled profiled("eigh");
  const auto [copy, are_symmetric] = kernels::symmetrize(a);
  const std::vector<Tensor> pairs = kernels::eigh("eigh", copy);
  const auto derivative = [](Backward& b, const Tensor& values, const Tensor& vectors, const Tensor& are_symmetric) {
    const PrecisionGuard unrounded(Precision::f32);
    Tensor left = vectors * unsqueeze(b.grad(0), -2);
    if (b.has_grad(1)) left = left + matmul(vectors, matmul(transposed(vectors), b.grad(1)) * inverse_gaps(values));
    b.add(0, gradient_as_read(matmul(left, transposed(vectors)), are_symmetric));
  };
  const std::vector<Tensor> y = record("eigh", {a}, pairs, saving(pairs[0], pairs[1], are_symmetric), derivative);
  return {y[0], y[1]};
}

SVD svd(const Tensor& a, const SVDOptions& options) {
  const OpCall call(a);
  check_matrices("svd", a);
  const Profiled profiled("svd");
  const std::vector<Tensor> factors = kernels::svd("svd", a, options.full_matrices);
  const std::vector<Tensor> y =
      record("svd", {a}, factors, saving(factors[0], factors[1], factors[2]), add_svd_gradient);
  return {y[0], y[1], y[2]};
}

}  // namespace reel::linalg
