// The normal distributions of distributions.h.
#include <reel/core/tape.h>
#include <reel/ops/distributions.h>
#include <reel/ops/internal/batches.h>
#include <reel/ops/internal/draws.h>
#include <reel/ops/internal/linalg.h>
#include <reel/ops/internal/promotion.h>
#include <reel/ops/linalg.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/matmul.h>
#include <reel/ops/rearrange.h>

namespace reel::distributions {
namespace {

constexpr double log_root_two_pi = 0.91893853320467274178;

/// A NaN passes, so that an optimizer can skip the step.
void check_positive(const char* op, const char* role, const Tensor& x) {
  if (x.numel() == 0) return;
  const auto least = min(detach(x)).item<double>();
  if (least <= 0) throw Error("{}: {} must be above 0, not {}", op, role, least);
}

/// Only the lower triangle is read, so an upper one that says something else is a mistake. The tolerance leaves room
/// for rounding, and for gradcheck's steps.
void check_upper_triangle(const char* op, const Tensor& matrix, bool is_factor) {
  constexpr double tolerance = 1e-2;  // of the greatest element
  if (matrix.numel() == 0) return;
  const Tensor excess = is_factor ? triu(matrix, 1) : matrix - transpose(matrix, -2, -1);
  if (!(max(abs(excess)) > tolerance * max(abs(matrix))).item<bool>()) return;
  throw Error("{}: {}", op, is_factor ? "scale_tril must be lower triangular" : "the covariance must be symmetric");
}

/// [...]: the logarithm of the determinant of triangular matrices
Tensor log_volume(const Tensor& l) { return sum(log(diagonal(l, 0, -2, -1)), -1); }

/// Applies `map(matrices, columns)` to vectors [..., n], whose batch covers that of the matrices. Where one matrix
/// serves them all, they are the columns of one call.
template <class Map>
Tensor for_each_vector(const Tensor& matrices, const Tensor& vectors, const Map& map) {
  if (batch_of(matrices).numel() != 1) return squeeze(map(matrices, unsqueeze(vectors, -1)), -1);
  const int64_t n = vectors.size(-1);
  const Tensor rows = reshape(vectors, {sizes_between(vectors.shape(), 0, vectors.dim() - 1).numel(), n});
  return reshape(transposed(map(reshape(matrices, {n, n}), transposed(rows))), vectors.shape());
}

/// [...]: the squared length of L^-1 x
Tensor mahalanobis(const char* op, const Tensor& l, const Tensor& x) {
  const Shape shape = broadcast_shapes(op, x.shape(), sizes_between(l.shape(), 0, l.dim() - 1));
  const auto whiten = [](const Tensor& l, const Tensor& columns) { return linalg::substitute(l, columns, false); };
  return sum(square(for_each_vector(l, expand(x, shape), whiten)), -1);
}

}  // namespace

Normal::Normal(const Operand& loc, const Operand& scale) {
  const Promoted both("Normal", loc, scale, DType::f32);
  check_positive("Normal", "the scale", both.b);
  loc_ = both.a;
  scale_ = both.b;
  batch_ = both.shape;
}

Tensor Normal::log_prob(const Tensor& value) const {
  const OpCall call(loc_, scale_, value);
  return -0.5 * square((value - loc_) / scale_) - (log(scale_) + log_root_two_pi);
}

Tensor Normal::entropy() const { return expand(log(scale_) + (0.5 + log_root_two_pi), batch_); }

Tensor Normal::sample(Generator& generator, const Shape& shape) const {
  const NoGrad no_grad;
  return rsample(generator, shape);
}

Tensor Normal::rsample(Generator& generator, const Shape& shape) const {
  return loc_ + scale_ * randn(shape_of_draws(shape, batch_), generator, loc_.type());
}

Tensor kl_divergence(const Normal& p, const Normal& q) {
  const OpCall call(p.loc(), p.scale(), q.loc(), q.scale());
  const Tensor ratio = p.scale() / q.scale();
  return 0.5 * (square(ratio) + square((p.loc() - q.loc()) / q.scale()) - 1) - log(ratio);
}

MultivariateNormal::MultivariateNormal(const Tensor& loc, const Covariance& covariance) : loc_(loc) {
  const OpCall call(loc, covariance.covariance_matrix, covariance.scale_tril);
  constexpr auto op = "MultivariateNormal";
  const bool is_factored = covariance.scale_tril.defined();
  if (covariance.covariance_matrix.defined() == is_factored) {
    throw Error("{}: give either .covariance_matrix or .scale_tril", op);
  }
  const Tensor& matrix = is_factored ? covariance.scale_tril : covariance.covariance_matrix;
  check_floats(op, {loc, matrix});
  linalg::check_square(op, matrix);
  if (loc.dim() == 0 || loc.size(-1) != matrix.size(-1)) {
    throw Error("{}: a mean [..., n] needs a matrix [..., n, n], but got {} and {}", op, loc.shape(), matrix.shape());
  }
  batch_ = broadcast_shapes(op, sizes_between(loc.shape(), 0, loc.dim() - 1), batch_of(matrix));
  if (is_factored) check_positive(op, "the diagonal of scale_tril", diagonal(detach(matrix), 0, -2, -1));
  check_upper_triangle(op, detach(matrix), is_factored);
  scale_tril_ = is_factored ? tril(matrix) : linalg::cholesky(matrix);
}

Tensor MultivariateNormal::log_prob(const Tensor& value) const {
  const OpCall call(loc_, value);
  const int64_t n = loc_.size(-1);
  if (value.dim() == 0 || value.size(-1) != n) {
    throw Error("MultivariateNormal: the value must be [..., {}], not {}", n, value.shape());
  }
  const Tensor distances = mahalanobis("MultivariateNormal", scale_tril_, value - loc_);
  return -0.5 * distances - (log_volume(scale_tril_) + static_cast<double>(n) * log_root_two_pi);
}

Tensor MultivariateNormal::entropy() const {
  return expand(log_volume(scale_tril_) + static_cast<double>(loc_.size(-1)) * (0.5 + log_root_two_pi), batch_);
}

Tensor MultivariateNormal::sample(Generator& generator, const Shape& shape) const {
  const NoGrad no_grad;
  return rsample(generator, shape);
}

Tensor MultivariateNormal::rsample(Generator& generator, const Shape& shape) const {
  const Tensor noise = randn(shape_of_draws(shape_of_draws(shape, batch_), {loc_.size(-1)}), generator, loc_.type());
  return loc_ + for_each_vector(scale_tril_, noise, matmul);
}

Tensor kl_divergence(const MultivariateNormal& p, const MultivariateNormal& q) {
  const OpCall call(p.loc(), q.loc());
  const int64_t n = p.loc().size(-1);
  if (q.loc().size(-1) != n) throw Error("kl_divergence: the events have sizes {} and {}", n, q.loc().size(-1));
  const Tensor ratio = linalg::solve_triangular(q.scale_tril(), p.scale_tril(), {.upper = false});
  const Tensor distances = mahalanobis("kl_divergence", q.scale_tril(), p.loc() - q.loc());
  return 0.5 * (sum(square(ratio), {-2, -1}) + distances - n) - log_volume(ratio);
}

}  // namespace reel::distributions
