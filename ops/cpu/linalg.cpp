// LAPACK reads a row-major matrix as its transpose. Where that is as good, nothing is transposed.
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/blas.h>
#include <reel/ops/cpu/lapack.h>
#include <reel/ops/cpu/linalg.h>
#include <reel/ops/cpu/small_matrices.h>
#include <reel/ops/linalg.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>
#include <vector>

namespace reel::kernels {
namespace {

using lapack::Int;
using lapack::pick;

constexpr const char* not_finite = "holds a NaN or an infinity";

Int side_of(const Tensor& x, int64_t dim) {
  if (x.size(dim) > INT32_MAX) throw Error("linalg: shape {} is too large for LAPACK", x.shape());
  return static_cast<Int>(x.size(dim));
}

/// What is wrong with each matrix of a batch, if anything.
class Faults {
 public:
  Faults(const char* op, const Tensor& a) : op_(op), batch_(batch_of(a)), faults_(batch_.numel()) {}

  const char*& operator[](int64_t matrix) { return faults_[matrix]; }

  /// Throws for the first.
  void check() const {
    const auto found = std::ranges::find_if(faults_, [](const char* fault) { return fault != nullptr; });
    if (found == faults_.end()) return;
    if (batch_.empty()) throw linalg::LinAlgError("{}: the matrix {}", op_, *found);
    Shape index = batch_;
    for (int64_t d = batch_.size() - 1, rest = found - faults_.begin(); d >= 0; --d) {
      index[d] = rest % batch_[d];
      rest /= batch_[d];
    }
    throw linalg::LinAlgError("{}: matrix {} of the batch {} {}", op_, index, batch_, *found);
  }

 private:
  const char* op_;
  Shape batch_;
  std::vector<const char*> faults_;
};

/// Calls `body(begin, end)` on ranges of the matrices of `x`, inside OpenBLAS. `side` is the third size of the work.
void share_matrices(const Tensor& x, int64_t side, detail::FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t cost_of_a_call = 512;
  const int64_t size = x.size(-2) * x.size(-1);
  if (size == 0) return;
  parallel_for(x.numel() / size, cost_of_a_call + size * (side / 16 + 1),
               [&](int64_t begin, int64_t end) { blas::call_inside([&] { body(begin, end); }); });
}

/// Room for a routine, which it has said the size of in a float.
template <class T>
struct Workspace {
  std::vector<T> elements;
  Int size;

  explicit Workspace(T asked) : elements(static_cast<size_t>(std::nextafter(asked, 2 * asked)) + 1) {
    if (elements.size() > INT32_MAX) throw Error("linalg: the matrix is too large for LAPACK");
    size = static_cast<Int>(elements.size());
  }
};
constexpr Int ask_for_size = -1;

template <class T>
bool is_all_finite(const T* x, int64_t count) {
  int bad = 0;
  for (int64_t i = 0; i < count; ++i) bad |= !(std::abs(x[i]) <= std::numeric_limits<T>::max());
  return bad == 0;
}

/// Whether a pivot is 0, or no more than the rounding of the products that were subtracted to leave it.
template <class T>
bool is_singular(const T* lu, int64_t n) {
  for (int64_t k = 0; k < n; ++k) {
    T subtracted = 0;
    for (int64_t j = 0; j < k; ++j) subtracted += std::abs(lu[j * n + k] * lu[k * n + j]);
    if (std::abs(lu[k * n + k]) <= std::numeric_limits<T>::epsilon() * subtracted && std::isfinite(subtracted)) {
      return true;
    }
  }
  return false;
}

/// A vector's sign is arbitrary, and LAPACK's choice can jump with the least change. This one makes a sum with uneven
/// weights positive. `partner` changes its sign too.
template <class T>
void orient(Strided<T> vector, int64_t size, Strided<T> partner = {}, int64_t partner_size = 0) {
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) sum += vector[i] / (static_cast<double>(i) + std::numbers::e);
  if (sum >= 0) return;
  for (int64_t i = 0; i < size; ++i) vector[i] = -vector[i];
  for (int64_t i = 0; i < partner_size; ++i) partner[i] = -partner[i];
}

template <class T>
void zero_above_diagonal(T* a, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < std::min(rows, columns); ++i) std::fill(a + i * columns + i + 1, a + (i + 1) * columns, 0);
}

Tensor transposed_copy(const Tensor& x) { return clone(view::transposed(x)); }

Tensor broadcast_to_batch(const Tensor& x, const Tensor& other) {
  return view::expanded(x, with_matrix(batch_of(other), x.size(-2), x.size(-1)));
}

}  // namespace

Symmetrized symmetrize(const Tensor& a) {
  constexpr double most_asymmetry = 1e-2;  // beside the greatest element
  const Symmetrized result{clone(a), empty(with_matrix(batch_of(a), 1, 1), {DType::boolean, a.device()})};
  const Tensor mirrored = transposed_copy(a);
  const int64_t size = a.size(-1) * a.size(-1);
  with_float(a.dtype(), [&]<class T>() {
    T* matrices = writable<T>(result.matrices);
    bool* flags = writable<bool>(result.are_symmetric);
    parallel_for(result.are_symmetric.numel(), 2 * size, [&](int64_t begin, int64_t end) {
      for (int64_t m = begin; m < end; ++m) {
        T* x = matrices + m * size;
        const T* mirror = mirrored.data<T>() + m * size;
        flags[m] = true;
        if (std::memcmp(x, mirror, size * sizeof(T)) == 0) continue;
        T greatest = 0;
        T asymmetry = 0;
        for (int64_t i = 0; i < size; ++i) {
          greatest = std::max(greatest, std::abs(x[i]));
          asymmetry = std::max(asymmetry, std::abs(x[i] - mirror[i]));
        }
        flags[m] = asymmetry <= most_asymmetry * greatest && is_all_finite(x, size);
        if (flags[m]) std::transform(x, x + size, mirror, x, [](T u, T v) { return u / 2 + v / 2; });
      }
    });
  });
  return result;
}

void cholesky_in_place(const char* op, const Tensor& a) {
  const Int n = side_of(a, -1);
  Faults faults(op, a);
  with_float(a.dtype(), [&]<class T>() {
    share_matrices(a, n, [&, all = writable<T>(a)](int64_t begin, int64_t end) {
      for (int64_t m = begin; m < end; ++m) {
        T* x = all + m * n * n;
        zero_above_diagonal(x, n, n);
        if (!is_all_finite(x, int64_t{n} * n)) {
          faults[m] = not_finite;
          continue;
        }
        Int info = 0;
        if (n <= small_matrices::longest_side) {
          info = small_matrices::cholesky(x, n) ? 0 : 1;
        } else {
          pick<T>(lapack::spotrf_, lapack::dpotrf_)("U", &n, x, &n, &info, 1);
        }
        if (info != 0 || std::isnan(x[int64_t{n} * n - 1])) faults[m] = "is not positive definite";
      }
    });
  });
  faults.check();
}

LU lu_factor(const char* op, const Tensor& a) {
  const Int n = side_of(a, -1);
  const LU lu{clone(a), empty(with_matrix(batch_of(a), 1, n), {DType::i64, a.device()})};
  Faults faults(op, a);
  auto* all_pivots = writable<int64_t>(lu.pivots);
  with_float(a.dtype(), [&]<class T>() {
    share_matrices(a, n, [&, all = writable<T>(lu.factors)](int64_t begin, int64_t end) {
      std::vector<Int> pivots(n);
      for (int64_t m = begin; m < end; ++m) {
        T* x = all + m * n * n;
        Int info = 0;
        if (n <= small_matrices::longest_side) {
          small_matrices::factor(x, n, pivots.data());
        } else if (is_all_finite(x, int64_t{n} * n)) {
          pick<T>(lapack::sgetrf_, lapack::dgetrf_)(&n, &n, x, &n, pivots.data(), &info);
        } else {  // the results are NaN, as those of any other op would be
          std::fill_n(x, int64_t{n} * n, NAN);
          std::iota(pivots.begin(), pivots.end(), 1);
        }
        if (info != 0 || is_singular(x, n)) faults[m] = "is singular";
        std::ranges::copy(pivots, all_pivots + m * n);
      }
    });
  });
  faults.check();
  return lu;
}

Tensor lu_solve(const LU& lu, const Tensor& b, bool transposes) {
  const Int n = side_of(b, -2);
  const Int columns = side_of(b, -1);
  const Tensor factors = broadcast_to_batch(lu.factors, b);
  const Tensor all_pivots = broadcast_to_batch(lu.pivots, b);
  const Tensor x = transposed_copy(b);
  with_float(b.dtype(), [&]<class T>() {
    share_matrices(x, n, [&, all = writable<T>(x)](int64_t begin, int64_t end) {
      const auto* first_pivot = all_pivots.data<int64_t>();
      const T* first_factor = factors.data<T>();
      std::vector<Int> pivots(n);
      for (int64_t m = begin; m < end; ++m) {
        std::copy_n(first_pivot + offset_of_matrix(all_pivots, m), n, pivots.begin());
        const T* a = first_factor + offset_of_matrix(factors, m);
        if (n <= small_matrices::longest_side) {
          for (int64_t c = 0; c < columns; ++c) {
            small_matrices::solve(a, n, pivots.data(), !transposes, all + (m * columns + c) * n);
          }
          continue;
        }
        Int info = 0;
        pick<T>(lapack::sgetrs_, lapack::dgetrs_)(transposes ? "N" : "T", &n, &columns, a, &n, pivots.data(),
                                                  all + m * n * columns, &n, &info, 1);
      }
    });
  });
  return dense(view::transposed(x));
}

std::pair<Tensor, Tensor> sign_and_log_determinant(const LU& lu) {
  const int64_t n = lu.factors.size(-1);
  const Tensor signs = empty(batch_of(lu.factors), lu.factors.type());
  const Tensor logarithms = empty(signs.shape(), signs.type());
  const auto* pivots = lu.pivots.data<int64_t>();
  with_float(signs.dtype(), [&]<class T>() {
    const T* factors = lu.factors.data<T>();
    T* sign = writable<T>(signs);
    T* logarithm = writable<T>(logarithms);
    for (int64_t m = 0; m < signs.numel(); ++m) {
      double sum = 0;
      bool is_negative = false;
      for (int64_t k = 0; k < n; ++k) {
        const double pivot = factors[(m * n + k) * n + k];
        sum += std::log(std::abs(pivot));
        is_negative ^= (pivot < 0) != (pivots[m * n + k] != k + 1);  // each swap of rows changes the sign too
      }
      sign[m] = is_negative ? -1 : 1;
      logarithm[m] = static_cast<T>(sum);
    }
  });
  return {signs, logarithms};
}

void check_diagonals(const char* op, const Tensor& a) {
  Faults faults(op, a);
  const int64_t step = a.strides()[-1] + a.strides()[-2];
  with_float(a.dtype(), [&]<class T>() {
    const T* all = a.data<T>();
    for (int64_t m = 0, count = batch_of(a).numel(), n = a.size(-1); m < count; ++m) {
      const Strided<const T> diagonal{all + offset_of_matrix(a, m), step};
      for (int64_t k = 0; k < n; ++k) {
        if (diagonal[k] == 0) faults[m] = "is singular";
      }
    }
  });
  faults.check();
}

Tensor triangular_solve(const Tensor& a, const Tensor& b, bool is_upper, bool has_unit_diagonal) {
  const Int n = side_of(b, -2);
  const Int columns = side_of(b, -1);
  const bool is_transposed = !a.is_contiguous() && view::transposed(a).is_contiguous();
  const Tensor stored = broadcast_to_batch(is_transposed ? view::transposed(a) : dense(a), b);
  Tensor x = clone(b);
  with_float(b.dtype(), [&]<class T>() {
    share_matrices(x, n, [&, all = writable<T>(x)](int64_t begin, int64_t end) {
      const CBLAS_UPLO triangle = is_upper != is_transposed ? CblasUpper : CblasLower;
      const CBLAS_TRANSPOSE transpose = is_transposed ? CblasTrans : CblasNoTrans;
      const CBLAS_DIAG diagonal = has_unit_diagonal ? CblasUnit : CblasNonUnit;
      for (int64_t m = begin; m < end; ++m) {
        const T* matrix = stored.data<T>() + offset_of_matrix(stored, m);
        T* out = all + m * n * columns;
        if (columns == 1) {
          pick<T>(cblas_strsv, cblas_dtrsv)(CblasRowMajor, triangle, transpose, diagonal, n, matrix, n, out, 1);
        } else {
          pick<T>(cblas_strsm, cblas_dtrsm)(CblasRowMajor, CblasLeft, triangle, transpose, diagonal, n, columns, 1,
                                            matrix, n, out, columns);
        }
      }
    });
  });
  return x;
}

std::vector<Tensor> qr(const Tensor& a) {
  const Int m = side_of(a, -2);
  const Int n = side_of(a, -1);
  const Int k = std::min(m, n);
  const Tensor columns = transposed_copy(a);
  const Tensor r_columns = empty(with_matrix(batch_of(a), n, k), a.type());
  with_float(a.dtype(), [&]<class T>() {
    const auto factor = pick<T>(lapack::sgeqrf_, lapack::dgeqrf_);
    const auto multiply_out = pick<T>(lapack::sorgqr_, lapack::dorgqr_);
    share_matrices(a, k, [&, all = writable<T>(columns), rs = writable<T>(r_columns)](int64_t begin, int64_t end) {
      std::vector<T> tau(k);
      std::array<T, 2> asked{};
      Int info = 0;
      factor(&m, &n, all, &m, tau.data(), &asked[0], &ask_for_size, &info);
      multiply_out(&m, &k, &k, all, &m, tau.data(), &asked[1], &ask_for_size, &info);
      Workspace<T> work(std::max(asked[0], asked[1]));
      for (int64_t i = begin; i < end; ++i) {
        T* x = all + i * m * n;
        T* r = rs + i * k * n;
        factor(&m, &n, x, &m, tau.data(), work.elements.data(), &work.size, &info);
        for (int64_t column = 0; column < n; ++column) std::copy_n(x + column * m, k, r + column * k);
        zero_above_diagonal(r, n, k);
        multiply_out(&m, &k, &k, x, &m, tau.data(), work.elements.data(), &work.size, &info);
      }
    });
  });
  return {transposed_copy(view::sliced(columns, a.dim() - 2, 0, k)), transposed_copy(r_columns)};
}

std::vector<Tensor> eigh(const char* op, const Tensor& a) {
  const Int n = side_of(a, -1);
  const Tensor values = empty(sizes_between(a.shape(), 0, a.dim() - 1), a.type());
  Faults faults(op, a);
  with_float(a.dtype(), [&]<class T>() {
    const auto decompose = pick<T>(lapack::ssyevd_, lapack::dsyevd_);
    share_matrices(a, 8 * n, [&, all = writable<T>(a), out = writable<T>(values)](int64_t begin, int64_t end) {
      T asked = 0;
      Int integer_room = 0;
      Int info = 0;
      decompose("V", "U", &n, all, &n, out, &asked, &ask_for_size, &integer_room, &ask_for_size, &info, 1, 1);
      Workspace<T> work(asked);
      std::vector<Int> integers(integer_room);
      for (int64_t m = begin; m < end; ++m) {
        T* x = all + m * n * n;
        zero_above_diagonal(x, n, n);
        if (!is_all_finite(x, int64_t{n} * n)) {
          faults[m] = not_finite;
          continue;
        }
        decompose("V", "U", &n, x, &n, out + m * n, work.elements.data(), &work.size, integers.data(), &integer_room,
                  &info, 1, 1);
        if (info != 0) faults[m] = "did not converge";
        for (int64_t k = 0; k < n; ++k) orient<T>({x + k * n, 1}, n);
      }
    });
  });
  faults.check();
  return {values, transposed_copy(a)};
}

/// LAPACK factors the transpose, V S U^T. In its order, its U is our Vh, and its Vh our U.
std::vector<Tensor> svd(const char* op, const Tensor& a, bool is_full) {
  const Int m = side_of(a, -2);
  const Int n = side_of(a, -1);
  const Int k = std::min(m, n);
  const Int u_columns = is_full ? m : k;
  const Int vh_rows = is_full ? n : k;
  const Shape batch = batch_of(a);
  const Tensor copies = clone(a);
  const Tensor u = empty(with_matrix(batch, m, u_columns), a.type());
  const Tensor s = empty(resized(sizes_between(a.shape(), 0, a.dim() - 1), -1, k), a.type());
  const Tensor vh = empty(with_matrix(batch, vh_rows, n), a.type());
  if (k == 0 && is_full) {
    copy(eye(m, a.type()), u);
    copy(eye(n, a.type()), vh);
  }
  Faults faults(op, a);
  with_float(a.dtype(), [&]<class T>() {
    T* all = writable<T>(copies);
    T* us = writable<T>(u);
    T* values = writable<T>(s);
    T* vhs = writable<T>(vh);
    share_matrices(a, 16 * k, [&](int64_t begin, int64_t end) {
      std::vector<Int> integers(size_t{8} * k);
      Int info = 0;
      const auto decompose = [&](int64_t i, T* work, const Int* room) {
        pick<T>(lapack::sgesdd_, lapack::dgesdd_)(is_full ? "A" : "S", &n, &m, all + i * m * n, &n, values + i * k,
                                                  vhs + i * vh_rows * n, &n, us + i * m * u_columns, &u_columns, work,
                                                  room, integers.data(), &info, 1);
      };
      T asked = 0;
      decompose(begin, &asked, &ask_for_size);
      Workspace<T> work(asked);
      for (int64_t i = begin; i < end; ++i) {
        if (!is_all_finite(all + i * m * n, int64_t{m} * n)) {
          faults[i] = not_finite;
          continue;
        }
        decompose(i, work.elements.data(), &work.size);
        if (info != 0) faults[i] = "did not converge";
        for (int64_t j = 0; j < k; ++j) {
          orient<T>({vhs + (i * vh_rows + j) * n, 1}, n, {us + i * m * u_columns + j, u_columns}, m);
        }
      }
    });
  });
  faults.check();
  return {u, s, vh};
}

}  // namespace reel::kernels
