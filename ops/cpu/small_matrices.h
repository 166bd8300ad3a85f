#pragma once

#include <cmath>
#include <cstdint>
#include <utility>

// LAPACK's getrf, getrs and potrf as plain loops, for matrices so small that its calls would cost more than the
// arithmetic. The conventions are its own: columns are contiguous, and pivots count from 1.
namespace reel::kernels::small_matrices {

constexpr int64_t longest_side = 6;

/// a = P L U, in place.
template <class T, class Int>
void factor(T* a, int64_t n, Int* pivots) {
  for (int64_t k = 0; k < n; ++k) {
    T* column = a + k * n;
    int64_t pivot = k;
    for (int64_t i = k + 1; i < n; ++i) pivot = std::abs(column[i]) > std::abs(column[pivot]) ? i : pivot;
    pivots[k] = static_cast<Int>(pivot + 1);
    for (int64_t j = 0; j < n; ++j) std::swap(a[j * n + k], a[j * n + pivot]);
    if (column[k] == 0) continue;  // singular, as the diagonal will show
    for (int64_t i = k + 1; i < n; ++i) {
      column[i] /= column[k];
      for (int64_t j = k + 1; j < n; ++j) a[j * n + i] -= column[i] * a[j * n + k];
    }
  }
}

/// Replaces the right side `x` by the solution, of a x = b or of a^T x = b.
template <class T, class Int>
void solve(const T* lu, int64_t n, const Int* pivots, bool transposes, T* x) {
  const auto at = [=](int64_t i, int64_t j) { return transposes ? lu[i * n + j] : lu[j * n + i]; };
  for (int64_t k = 0; k < n && !transposes; ++k) std::swap(x[k], x[pivots[k] - 1]);

  // Down the lower triangle, and up the upper. The diagonal is U's.
  for (int64_t i = 0; i < n; ++i) {
    T rest = x[i];
    for (int64_t j = 0; j < i; ++j) rest -= at(i, j) * x[j];
    x[i] = transposes ? rest / at(i, i) : rest;
  }
  for (int64_t i = n - 1; i >= 0; --i) {
    T rest = x[i];
    for (int64_t j = i + 1; j < n; ++j) rest -= at(i, j) * x[j];
    x[i] = transposes ? rest : rest / at(i, i);
  }
  for (int64_t k = n - 1; k >= 0 && transposes; --k) std::swap(x[k], x[pivots[k] - 1]);
}

/// a = U^T U, in place in the upper triangle. Tells whether `a` is positive definite.
template <class T>
bool cholesky(T* a, int64_t n) {
  for (int64_t j = 0; j < n; ++j) {
    T* column = a + j * n;
    for (int64_t i = 0; i <= j; ++i) {
      T rest = column[i];
      for (int64_t k = 0; k < i; ++k) rest -= a[i * n + k] * column[k];
      if (i == j && !(rest > 0)) return false;
      column[i] = i == j ? std::sqrt(rest) : rest / a[i * n + i];
    }
  }
  return true;
}

}  // namespace reel::kernels::small_matrices
