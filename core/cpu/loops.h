#pragma once

#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/tiles.h>
#include <reel/core/threads.h>

#include <array>
#include <cstddef>

// What kernels share: from a run-time dtype to a C++ type, and from any layout to plain runs.
namespace reel::kernels {

/// Calls `f.operator()<T>()` with float or double.
template <class F>
void with_float(DType dtype, const F& f) {
  if (dtype == DType::f64) return f.template operator()<double>();
  f.template operator()<float>();
}

/// Calls `f.operator()<T>()` with the type of any dtype.
template <class F>
void with_element(DType dtype, const F& f) {
  if (is_floating(dtype)) return with_float(dtype, f);
  if (dtype == DType::i64) return f.template operator()<int64_t>();
  f.template operator()<bool>();
}

/// The type under which a loop reads a T. Compilers make vectors of bytes, but not of bools.
template <class T>
using Plain = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class T>
struct Strided {
  T* data;
  int64_t stride;

  T& operator[](int64_t i) const { return data[i * stride]; }
};

/// `size` matching elements of an output and its inputs. Each tensor's lie side by side.
struct Run {
  int64_t size;
  std::array<std::byte*, Patches::max_operands> data;

  /// Element i of an operand is at `i & mask`. A mask is 0 only in `for_each_vector_run`, for an input that repeats one
  /// element: that input is a vector's worth of copies.
  std::array<int64_t, Patches::max_operands> masks{-1, -1, -1, -1};

  template <class T>
  T* out() const {
    return reinterpret_cast<T*>(data[0]);
  }
  template <class T>
  const T* in(size_t i) const {
    return reinterpret_cast<const T*>(data[i + 1]);
  }
  template <class T>
  const T* in(size_t i, int64_t element) const {
    return in<T>(i) + (element & masks[i + 1]);
  }
};

/// Covers `out`, and up to three `inputs` broadcast to it, with runs, across the threads. A tensor that is transposed
/// or broadcast, or has short rows, passes through a small buffer. So a kernel needs no loop but the plain one.
/// `cost` is that of one element, as `parallel_for` counts it.
void for_each_run(const Tensor& out, TensorList inputs, int64_t cost, detail::FunctionRef<void(const Run&)> body);

/// The same for a `body` that heeds the masks. An input that is broadcast along a run is then not written out.
void for_each_vector_run(const Tensor& out, TensorList inputs, int64_t cost,
                         detail::FunctionRef<void(const Run&)> body);

/// Covers them with tiles instead, and leaves the strides to `body`.
void for_each_tile(const Tensor& out, TensorList inputs, int64_t cost, detail::FunctionRef<void(const Patches&)> body);

}  // namespace reel::kernels
