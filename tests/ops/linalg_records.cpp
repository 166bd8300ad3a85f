#include "plain_matrix.h"

namespace {

using All = std::vector<Values>;

constexpr int64_t n = 4;

Plain first_of(const All& x, const Shape& i, int64_t rows = n, int64_t columns = n) {
  return steadied(plain_matrix(x[0], i[0], rows, columns));
}

Plain triangle_of(Plain a, const linalg::TriangularOptions& options) {
  each_index({n, n}, [&](const Shape& k) {
    if (options.upper ? k[0] > k[1] : k[0] < k[1]) a[k[0]][k[1]] = 0;
    if (options.unitriangular && k[0] == k[1]) a[k[0]][k[1]] = 1;
  });
  return a;
}

OpRecord triangular_record(const std::string& name, const linalg::TriangularOptions& options) {
  const Shape shape = options.left ? Shape{batch, n, 2} : Shape{batch, 2, n};
  const auto oracle = [=](const All& x, const Shape& i) {
    const Plain undo = inverse(triangle_of(first_of(x, i), options));
    const Plain b = plain_matrix(x[1], i[0], shape[1], shape[2]);
    return (options.left ? times(undo, b) : times(b, undo))[i[1]][i[2]];
  };
  return {name,
          {noise({batch, n, n}), noise(shape)},
          OP(linalg::solve_triangular(steadied(x[0]), x[1], options)),
          shape,
          oracle};
}

/// Q above R, with the signs that make R's diagonal positive. R^T is then the Cholesky factor of A^T A.
OpRecord qr_record(const std::string& name, int64_t rows, int64_t columns) {
  const int64_t k = std::min(rows, columns);
  const auto op = [](const Inputs& x) {
    const auto [q, r] = linalg::qr(steadied(x[0]));
    return cat({q, transpose(r, -2, -1)}, -2) * unsqueeze(sign(diagonal(r, 0, -2, -1)), -2);
  };
  const auto oracle = [=](const All& x, const Shape& i) {
    const Plain a = first_of(x, i, rows, columns);
    Plain leading = a;
    for (std::vector<double>& row : leading) row.resize(k);
    const Plain q = times(leading, turned(inverse(lower_root(times(turned(leading), leading)))));
    return i[1] < rows ? q[i[1]][i[2]] : times(turned(a), q)[i[1] - rows][i[2]];
  };
  return {name, {noise({batch, rows, columns})}, op, {batch, rows + columns, k}, oracle};
}

/// U S^3 Vh is A A^T A, whatever the vectors' signs.
OpRecord svd_record(const std::string& name, int64_t rows, int64_t columns, bool full_matrices) {
  const auto op = [=](const Inputs& x) {
    const auto [u, s, vh] = linalg::svd(steadied(x[0]), {full_matrices});
    const int64_t k = s.size(-1);
    return matmul(slice(u, -1, 0, k) * unsqueeze(pow(s, 3) / 27, -2), slice(vh, -2, 0, k));
  };
  const auto oracle = [=](const All& x, const Shape& i) {
    const Plain a = first_of(x, i, rows, columns);
    return times(times(a, turned(a)), a)[i[1]][i[2]] / 27;
  };
  return {name, {noise({batch, rows, columns})}, op, {batch, rows, columns}, oracle};
}

/// V W^-1 V^T is the inverse, whatever the vectors' signs.
Tensor inverse_by_eigenvectors(const Tensor& a) {
  const auto [values, vectors] = linalg::eigh(a);
  return matmul(vectors / unsqueeze(values, -2), transpose(vectors, -2, -1));
}

Plain lower_mirrored(Plain a) {
  each_index({n, n}, [&](const Shape& k) { a[k[0]][k[1]] = a[std::max(k[0], k[1])][std::min(k[0], k[1])]; });
  return a;
}

Tensor signed_log_determinant(const Inputs& x) {
  const auto [sign, logarithm] = linalg::slogdet(roll(steadied(x[0]), 1, -1));  // an odd permutation of 4 columns
  return sign * logarithm;
}

}  // namespace

// clang-format off
std::vector<OpRecord> linalg_records() {
  const Shape s{batch, n, n};
  const Inputs one{noise(s)};
  const auto covariance = [](const All& x, const Shape& i) { return covariance_from(plain_matrix(x[0], i[0], n, n)); };
  return {
      {"cholesky", one, OP(linalg::cholesky(covariance_from(x[0]))), s, ORACLE(lower_root(covariance(x, i))[i[1]][i[2]])},
      {"cholesky of a lower triangle", one, OP(linalg::cholesky(steadied(x[0]) + triu(ones_like(x[0]), 1))), s,
       ORACLE(lower_root(first_of(x, i))[i[1]][i[2]])},
      {"solve", {one[0], noise({n, 2})}, OP(linalg::solve(steadied(x[0]), x[1])), {batch, n, 2},
       ORACLE(times(inverse(first_of(x, i)), plain_matrix(x[1], 0, n, 2))[i[1]][i[2]])},
      {"solve with one matrix", {noise({n, n}), noise({batch, n, 2})}, OP(linalg::solve(steadied(x[0]), x[1])), {batch, n, 2},
       ORACLE(times(inverse(first_of(x, i)), plain_matrix(x[1], i[0], n, 2))[i[1]][i[2]])},
      {"solve for vectors", {one[0], noise({batch, n})}, OP(linalg::solve(flip(steadied(x[0]), -1), x[1])), {batch, n},
       ORACLE(total(n, TERM((inverse(first_of(x, i))[n - 1 - i[1]][k] * x[1][{i[0], k}]))))},
      triangular_record("solve_triangular", {.upper = false}),
      triangular_record("solve_triangular from the right", {.upper = true, .left = false}),
      triangular_record("solve_triangular with a unit diagonal", {.upper = true, .unitriangular = true}),
      {"inv", one, OP(linalg::inv(steadied(x[0]))), s, ORACLE(inverse(first_of(x, i))[i[1]][i[2]])},
      {"logdet", one, OP(linalg::logdet(steadied(x[0]))), {batch}, ORACLE(std::log(determinant(first_of(x, i))))},
      {"slogdet", one, signed_log_determinant, {batch}, ORACLE(-std::log(determinant(first_of(x, i))))},
      qr_record("qr", 5, 3),
      qr_record("qr of a wide matrix", 2, 4),
      {"eigh", one, OP(inverse_by_eigenvectors(covariance_from(x[0]))), s, ORACLE(inverse(covariance(x, i))[i[1]][i[2]])},
      {"eigh of a lower triangle", one, OP(inverse_by_eigenvectors(steadied(x[0]) + triu(ones_like(x[0]), 1))), s,
       ORACLE(inverse(lower_mirrored(first_of(x, i)))[i[1]][i[2]])},
      svd_record("svd", 5, 3, false),
      svd_record("svd of a wide matrix in full", 2, 4, true),
  };
}
// clang-format on
