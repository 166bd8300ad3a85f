#pragma once

#include <reel/core/cpu/basic.h>
#include <reel/core/threads.h>

#include <array>
#include <cstddef>

// What kernels share: from a run-time dtype to a C++ type, and from any layout to rows.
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

template <class T>
struct Strided {
  T* data;
  int64_t stride;

  T& operator[](int64_t i) const { return data[i * stride]; }
};

/// A run of `size` matching elements of an output and up to three inputs.
struct Row {
  static constexpr size_t max_operands = 4;

  int64_t size;
  std::array<std::byte*, max_operands> data;
  std::array<int64_t, max_operands> strides;

  template <class T>
  Strided<T> out() const {
    return {reinterpret_cast<T*>(data[0]), strides[0]};
  }
  template <class T>
  Strided<const T> in(size_t i) const {
    return {reinterpret_cast<const T*>(data[i + 1]), strides[i + 1]};
  }
};

/// Covers `out`, and `inputs` broadcast to it, with rows as long as the layouts allow, across the threads.
/// `cost` is that of one element, as `parallel_for` counts it.
void for_each_row(const Tensor& out, TensorList inputs, int64_t cost, detail::FunctionRef<void(const Row&)> body);

}  // namespace reel::kernels
