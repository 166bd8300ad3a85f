#pragma once

#include <reel/core/tensor.h>

// Factorizations of each matrix of a batch [..., rows, columns], by LAPACK. Threads share out the matrices. Where one
// cannot be factored, they throw a linalg::LinAlgError in the name of `op`.
namespace reel::kernels {

struct Symmetrized {
  Tensor matrices;       ///< a copy, of which the lower triangles count
  Tensor are_symmetric;  ///< [..., 1, 1]: true where that is the mean of the two triangles, and false where the lower
};

/// Takes the mean of the two triangles of each matrix in which they nearly agree.
Symmetrized symmetrize(const Tensor& a);

/// Replaces contiguous matrices by their lower factors.
void cholesky_in_place(const char* op, const Tensor& a);

struct LU {
  Tensor factors;  ///< [..., n, n], as LAPACK leaves them for the transpose
  Tensor pivots;   ///< [..., 1, n] of i64
};

LU lu_factor(const char* op, const Tensor& a);

/// The solution of a x = b, or of its transpose. The factors broadcast to the batch of `b`.
Tensor lu_solve(const LU& lu, const Tensor& b, bool transposes);

/// [...] each: the sign of the determinant, and the logarithm of its absolute value
std::pair<Tensor, Tensor> sign_and_log_determinant(const LU& lu);

/// Throws if a diagonal has a 0.
void check_diagonals(const char* op, const Tensor& a);

/// `a` broadcasts to the batch of `b`.
Tensor triangular_solve(const Tensor& a, const Tensor& b, bool is_upper, bool has_unit_diagonal);

/// {Q, R}
std::vector<Tensor> qr(const Tensor& a);

/// {values, vectors}. It uses up `a`, which is contiguous.
std::vector<Tensor> eigh(const char* op, const Tensor& a);

/// {U, S, Vh}
std::vector<Tensor> svd(const char* op, const Tensor& a, bool is_full);

}  // namespace reel::kernels
