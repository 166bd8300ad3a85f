#pragma once

#include <reel/core/internal/access.h>
#include <reel/core/number.h>
#include <reel/core/tensor.h>

// The kernels that core itself needs. Like all kernels, they trust their caller to have checked shapes and dtypes.
namespace reel::kernels {

/// The first element of a kernel's output, which holds T. The call counts as the write.
template <Element T>
T* writable(const Tensor& out) {
  return reinterpret_cast<T*>(detail::Access::mutable_bytes(out));
}

void fill(const Tensor& out, detail::Number value);

/// out [n] of i64, contiguous
void fill_range(const Tensor& out, int64_t start, int64_t step);

/// Broadcasts, and converts between dtypes.
void copy(const Tensor& x, const Tensor& out);

/// Joins `parts` along `dim`. `out` is contiguous, and of their dtype.
void concatenate(TensorList parts, int64_t dim, const Tensor& out);

/// Fills a contiguous f32 `out` from 16-bit floats: bfloat16, or else IEEE's.
void widen_halves(const char* bytes, bool is_bf16, const Tensor& out);

/// Gathers the upper halves of a contiguous f32 tensor's elements, as bfloat16, at the start of its own memory.
void keep_upper_halves(const Tensor& x);

/// Fills a contiguous i64 `out` from little-endian integers of `size` bytes.
void widen_integers(const char* bytes, int64_t size, bool is_signed, const Tensor& out);

/// Between f32 and f64, on the calling thread.
void convert_all(const float* from, int64_t count, double* to);
void convert_all(const double* from, int64_t count, float* to);

/// A hash of the shape and the elements. It may change between releases, so no file holds one.
uint64_t fingerprint(const Tensor& x);

/// Room for an elementwise result. If its inputs of that shape are permuted, so is it, and nothing has to be
/// transposed.
Tensor empty_beside(const Shape& shape, TensorType type, TensorList inputs);

/// A contiguous copy.
Tensor clone(const Tensor& x, DType dtype);
inline Tensor clone(const Tensor& x) { return clone(x, x.dtype()); }

/// `x` itself where it is contiguous and of that dtype, and otherwise such a copy.
inline Tensor dense(const Tensor& x, DType dtype) {
  return x.is_contiguous() && x.dtype() == dtype ? x : clone(x, dtype);
}
inline Tensor dense(const Tensor& x) { return dense(x, x.dtype()); }

/// out = a + b, in floats. `out` may be `a`.
void add(const Tensor& a, const Tensor& b, const Tensor& out);

/// out = factor * x, in floats. `out` may be `x`.
void scale(const Tensor& x, double factor, const Tensor& out);

enum class Worst { finite, infinity, nan };

/// Of floats.
Worst worst_element(const Tensor& x);

}  // namespace reel::kernels
