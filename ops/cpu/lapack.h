#pragma once

#include <cblas.h>

#include <cstddef>
#include <type_traits>

// The Fortran routines that OpenBLAS carries. Its packages have no header for them. Matrices are column-major, and the
// lengths of the strings follow the other arguments.
namespace reel::kernels::lapack {

using Int = blasint;
using In = const Int*;
using Flag = const char*;

template <class T>
using Potrf = void(Flag triangle, In n, T* a, In lda, Int* info, size_t);
template <class T>
using Getrf = void(In m, In n, T* a, In lda, Int* pivots, Int* info);
template <class T>
using Getrs = void(Flag transpose, In n, In columns, const T* a, In lda, In pivots, T* b, In ldb, Int* info, size_t);
template <class T>
using Geqrf = void(In m, In n, T* a, In lda, T* tau, T* work, In room, Int* info);
template <class T>
using Orgqr = void(In m, In n, In k, T* a, In lda, const T* tau, T* work, In room, Int* info);
template <class T>
using Syevd = void(Flag job, Flag triangle, In n, T* a, In lda, T* values, T* work, In room, Int* integers,
                   In integer_room, Int* info, size_t, size_t);
template <class T>
using Gesdd = void(Flag job, In m, In n, T* a, In lda, T* values, T* u, In ldu, T* vt, In ldvt, T* work, In room,
                   Int* integers, Int* info, size_t);

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
Potrf<float> spotrf_;
Potrf<double> dpotrf_;
Getrf<float> sgetrf_;
Getrf<double> dgetrf_;
Getrs<float> sgetrs_;
Getrs<double> dgetrs_;
Geqrf<float> sgeqrf_;
Geqrf<double> dgeqrf_;
Orgqr<float> sorgqr_;
Orgqr<double> dorgqr_;
Syevd<float> ssyevd_;
Syevd<double> dsyevd_;
Gesdd<float> sgesdd_;
Gesdd<double> dgesdd_;
}
// NOLINTEND(readability-identifier-naming)

/// Of two routines, the one for T.
template <class T, class Single, class Double>
auto pick(Single single, Double twice) {
  if constexpr (std::is_same_v<T, float>) {
    return single;
  } else {
    return twice;
  }
}

}  // namespace reel::kernels::lapack
