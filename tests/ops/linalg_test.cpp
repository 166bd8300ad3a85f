#include "plain_matrix.h"
#include "testing.h"

using namespace linalg;

namespace {

Tensor mirrored(const Tensor& x) { return transpose(x, -2, -1); }

}  // namespace

TEST_CASE("a matrix that cannot be factored is an error that names its index in the batch") {
  for (const int64_t n : {3, 9}) {
    const Tensor a = clone(expand(eye(n), {2, 3, n, n}));
    a[1][2][n - 1].assign(zeros({}));
    CHECK_THROWS_AS(cholesky(a), LinAlgError);
    CHECK_THROWS_WITH(cholesky(a), Says("cholesky: matrix [1, 2]", "not positive definite"));
    CHECK_THROWS_WITH(solve(a, ones({n})), Says("solve: matrix [1, 2]", "singular"));
    CHECK_THROWS_WITH(solve_triangular(a, ones({5, 1, 1, n, 1}), {}), Says("matrix [1, 2]", "singular"));
    CHECK_THROWS_WITH(inv(a[1]), Says("inv: matrix [2]", "singular"));
    CHECK_THROWS_WITH(logdet(a[1][2]), Says("logdet: the matrix is singular"));
    a[0][1][0].assign(full({}, not_a_number));
    CHECK_THROWS_WITH(cholesky(a), Says("[0, 1]", "NaN"));
    CHECK_THROWS_WITH(eigh(a), Says("eigh", "[0, 1]", "NaN"));
    CHECK_THROWS_WITH(svd(a), Says("svd", "[0, 1]", "NaN"));
    CHECK(isnan(logdet(a[0][1])).item<bool>());
  }
}

TEST_CASE("a matrix that is singular but for rounding is refused and one that is only badly scaled is not") {
  for (auto* make : {f32, f64}) {
    CHECK_THROWS_WITH(inv(make({1, 2, 3, 4, 5, 6, 7, 8, 9}, {3, 3})), Says("singular"));
    CHECK_THAT(solve(make({1e-20, 0, 0, 1e20}, {2, 2}), make({1e-20, 1e20}, {2})), Near({1, 1}));
  }
}

TEST_CASE("linalg names shapes that do not fit") {
  CHECK_THROWS_WITH(cholesky(zeros({2, 3})), Says("cholesky", "square", "[2, 3]"));
  CHECK_THROWS_WITH(qr(zeros({3})), Says("qr", "[3]"));
  CHECK_THROWS_WITH(solve(eye(3), zeros({2, 4})), Says("solve", "[3, 3]", "[2, 4]"));
  CHECK_THROWS_WITH(inv(eye(2, DType::i64)), Says("inv", "i64"));
}

TEST_CASE("linalg gives its worked values") {
  CHECK_THAT(cholesky(f32({4, 2, 2, 10}, {2, 2})), Near({2, 0, 1, 3}));
  CHECK_THAT(cholesky(f32({4, not_a_number, 2, 10}, {2, 2})), Near({2, 0, 1, 3}));
  CHECK_THAT(eigh(f32({2, 1, 1, 2}, {2, 2})).eigenvalues, Near({1, 3}));
  CHECK_THAT(svd(f32({0, -2, 3, 0}, {2, 2})).S, Near({3, 2}));
  CHECK_THAT(logdet(f32({0, 1, 1, 0}, {2, 2})), Near({not_a_number}));
  CHECK_THAT(logdet(zeros({0, 0})), Near({0}));
  CHECK_THAT(solve_triangular(f32({2, 99, 1, 1}, {2, 2}), f32({4, 5}), {.upper = false}), Near({2, 3}));
  CHECK_THAT(solve_triangular(f32({2, 99, 1, 1}, {2, 2}), f32({7, 3}), {.left = false}), Near({2, 3}));
}

TEST_CASE("larger factors multiply back to their matrices across threads", "[threads]") {
  const Threads threads(3);
  const int64_t n = 40;
  const Tensor identity = expand(eye(n, DType::f64), {5, n, n});
  const Tensor a = noise({5, n, n});
  const Tensor covariance = covariance_from(a);
  CHECK_THAT(matmul(a, inv(a)), Near(identity, 1e-9));
  CHECK_THAT(gradient(OF_X(slogdet(x).logabsdet), a), Near(mirrored(inv(a)), 1e-9));
  CHECK_THAT(matmul(cholesky(covariance), mirrored(cholesky(covariance))), Near(covariance, 1e-12));
  const auto [values, vectors] = eigh(covariance);
  CHECK_THAT(matmul(covariance, vectors), Near(vectors * unsqueeze(values, -2), 1e-12));
  CHECK_THAT(logdet(covariance), Near(sum(log(values), -1), 1e-12));

  const Tensor tall = slice(a, -1, 0, 25);
  CHECK_THAT(matmul(qr(tall).Q, qr(tall).R), Near(tall, 1e-12));
  const auto [u, s, vh] = svd(tall);
  CHECK_THAT(matmul(mirrored(u), u), Near(identity, 1e-12));
  CHECK_THAT(matmul(slice(u, -1, 0, 25) * unsqueeze(s, -2), vh), Near(tall, 1e-12));
}

TEST_CASE("gradcheck passes on the factors themselves") {
  const Tensor a = covariance_from(noise({4, 4}));
  CHECK_THAT(gradcheck(cholesky, a, {.order = 2}), Passes());
  CHECK_THAT(gradcheck(OF_X(eigh(x).eigenvectors), a, {.order = 2}), Passes());
  CHECK_THAT(gradcheck(OF_X(cat({svd(x, {false}).U, svd(x, {false}).Vh})), noise({5, 3}), {.order = 2}), Passes());
  const Tensor b = noise({8, 2});
  CHECK_THAT(gradcheck(OF_X(solve(x, b)), flip(steadied(noise({8, 8})), 0), {.order = 2}), Passes());
  const Tensor slopes = gradient(cholesky, a);
  CHECK_THAT(slopes, Near(mirrored(slopes), 1e-14));
}

TEST_CASE("equal values have a gradient and the arbitrary vectors of a full svd have none") {
  CHECK_THAT(gradient(OF_X(eigh(x).eigenvalues), eye(3)), Near(eye(3)));
  CHECK_THAT(gradient(OF_X(svd(x).S), eye(3)), Near(eye(3)));
  CHECK_THROWS_WITH(gradient(OF_X(svd(x).U), noise({3, 2})), Says("svd", "full_matrices"));
}
