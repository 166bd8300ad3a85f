#include <cblas.h>
#include <reel/ops/cpu/blas.h>

#include <algorithm>
#include <mutex>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace reel::kernels::blas {
namespace {

/// What must hold around each call into OpenBLAS.
class Call {
 public:
  Call() {
    // Reel splits the work itself. The OpenMP build keeps this count for each thread, the pthread build for the
    // process.
    thread_local const bool is_serial_build = (openblas_set_num_threads(1), openblas_get_parallel() == 0);
    // The serial build has no locks, and gives wrong products when two threads are inside it.
    static std::mutex mutex;
    if (is_serial_build) lock_ = std::unique_lock(mutex);
  }

#ifdef __x86_64__
  ~Call() { _mm_setcsr(callers_mode_); }

 private:
  /// Subnormal operands slow a product a hundredfold on some x86 CPUs, so they count as zero while it runs.
  static unsigned flush_subnormals() {
    const unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
  }

  unsigned callers_mode_ = flush_subnormals();
#endif

 private:
  std::unique_lock<std::mutex> lock_;
};

template <class T, class Single, class Double>
auto pick(Single single, Double twice) {
  if constexpr (std::is_same_v<T, float>) {
    return single;
  } else {
    return twice;
  }
}

CBLAS_TRANSPOSE flag(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

/// y [m] += a [m, k] @ x [k]. Unlike gemm, it reads `a` once and does not pack it.
template <class T>
void times_vector(int64_t m, int64_t k, Matrix<const T> a, const T* x, int64_t x_stride, T* y, int64_t y_stride) {
  pick<T>(cblas_sgemv, cblas_dgemv)(CblasRowMajor, flag(a.transposed), a.transposed ? k : m, a.transposed ? m : k, 1,
                                    a.data, a.leading, x, x_stride, 1, y, y_stride);
}

}  // namespace

template <class T>
void multiply(int64_t m, int64_t n, int64_t k, Matrix<const T> a, Matrix<const T> b, Matrix<T> c, bool accumulate) {
  const Call call;
  if (m > 1 && n > 1 && k > 1) {
    return pick<T>(cblas_sgemm, cblas_dgemm)(CblasRowMajor, flag(a.transposed), flag(b.transposed), m, n, k, 1, a.data,
                                             a.leading, b.data, b.leading, accumulate ? 1 : 0, c.data, c.leading);
  }
  for (int64_t row = 0; row < m && !accumulate; ++row) std::fill_n(c.from(row, 0).data, n, 0);
  if (m == 1) return times_vector<T>(n, k, {b.data, b.leading, !b.transposed}, a.data, a.column_stride(), c.data, 1);
  if (n == 1) return times_vector<T>(m, k, a, b.data, b.row_stride(), c.data, c.leading);
  pick<T>(cblas_sger, cblas_dger)(CblasRowMajor, m, n, 1, a.data, a.row_stride(), b.data, b.column_stride(), c.data,
                                  c.leading);
}

template void multiply(int64_t, int64_t, int64_t, Matrix<const float>, Matrix<const float>, Matrix<float>, bool);
template void multiply(int64_t, int64_t, int64_t, Matrix<const double>, Matrix<const double>, Matrix<double>, bool);

}  // namespace reel::kernels::blas
