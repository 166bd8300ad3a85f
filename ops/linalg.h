#pragma once

#include <reel/core/tensor.h>

// Linear algebra on matrices [rows, columns], or batches of them [..., rows, columns], as in torch.linalg.
namespace reel::linalg {

/// Thrown for a matrix that is singular or not positive definite. The message gives its index in the batch.
struct LinAlgError : Error {
  using Error::Error;
};

// `cholesky` and `eigh` take symmetric matrices, and give them symmetric gradients. Of a matrix that is far from
// symmetric they read the lower triangle, which then gets the whole gradient.

/// The lower triangular L, with a = L L^T.
Tensor cholesky(const Tensor& a);

/// The x with a x = b. `b` is [..., n, columns], or vectors: [n], or the shape of `a` without its last dimension. The
/// batches broadcast.
Tensor solve(const Tensor& a, const Tensor& b);

struct TriangularOptions {
  bool upper = false;          ///< which triangle of `a` is read
  bool left = true;            ///< if false, solves x a = b
  bool unitriangular = false;  ///< the diagonal counts as ones
};

/// `solve` for a triangular `a`. `b` is [..., n, columns], or one vector [n].
Tensor solve_triangular(const Tensor& a, const Tensor& b, const TriangularOptions& options);

Tensor inv(const Tensor& a);

/// The logarithm of the determinant, which is NaN where that is negative.
Tensor logdet(const Tensor& a);

struct SignAndLog {
  Tensor sign, logabsdet;
};

/// The sign of the determinant, and the logarithm of its absolute value.
SignAndLog slogdet(const Tensor& a);

struct QR {
  Tensor Q;  ///< [..., rows, k], with orthonormal columns. k is the lesser of the two sizes
  Tensor R;  ///< [..., k, columns], upper triangular
};

QR qr(const Tensor& a);

// A vector's sign is arbitrary, and may differ from PyTorch's. Where two values are equal, their vectors have no
// gradient.

struct Eigenpairs {
  Tensor eigenvalues;   ///< [..., n], in ascending order
  Tensor eigenvectors;  ///< [..., n, n], as columns
};

Eigenpairs eigh(const Tensor& a);

struct SVDOptions {
  /// U and Vh are square. Their vectors past the first k are arbitrary, and a gradient through those is an error.
  bool full_matrices = true;
};

struct SVD {
  Tensor U;   ///< [..., rows, k]
  Tensor S;   ///< [..., k], in descending order
  Tensor Vh;  ///< [..., k, columns]
};

/// a = U diag(S) Vh
SVD svd(const Tensor& a, const SVDOptions& options = {});

}  // namespace reel::linalg
