#pragma once

#include <reel/core/number.h>
#include <reel/core/tensor.h>

#include <concepts>
#include <memory>

namespace reel {

/// Row-major, with its elements unset.
Tensor empty(const Shape& shape, TensorType type = {});

Tensor full(const Shape& shape, detail::Number value, TensorType type = {});
inline Tensor zeros(const Shape& shape, TensorType type = {}) { return full(shape, 0, type); }
inline Tensor ones(const Shape& shape, TensorType type = {}) { return full(shape, 1, type); }
inline Tensor zeros_like(const Tensor& x) { return zeros(x.shape(), x.type()); }
inline Tensor ones_like(const Tensor& x) { return ones(x.shape(), x.type()); }
inline Tensor full_like(const Tensor& x, detail::Number value) { return full(x.shape(), value, x.type()); }

namespace detail {
Tensor from_blob(void* data, DType dtype, const Shape& shape, std::shared_ptr<const void> owner);
}

/// A tensor over your own row-major memory, with no copy. `owner` is kept until the last view of the tensor has gone;
/// without one, the memory must outlive them. You may still write there, as through `mutable_data`.
template <Element T>
Tensor from_blob(T* data, const Shape& shape, std::shared_ptr<const void> owner = {}) {
  return detail::from_blob(data, dtype_of<T>, shape, std::move(owner));
}

/// The same, with a `deleter(data)` to call at that time, or at once if this throws.
template <Element T, std::invocable<T*> Deleter>
Tensor from_blob(T* data, const Shape& shape, Deleter deleter) {
  return from_blob(data, shape, std::shared_ptr<const void>(data, std::move(deleter)));
}

/// The identity matrix [size, size].
Tensor eye(int64_t size, TensorType type = {});

/// `count` evenly spaced values, the first `start` and the last `end`.
Tensor linspace(double start, double end, int64_t count, TensorType type = {});

/// The i64 values start, start + step, ... that come before `end`.
Tensor arange(int64_t start, int64_t end, int64_t step = 1);
inline Tensor arange(int64_t end) { return arange(0, end); }

/// For floats, use linspace.
template <class... Numbers, std::enable_if_t<(std::is_floating_point_v<Numbers> || ...), int> = 0>
Tensor arange(Numbers...) = delete;

/// Copies `values`, which are in row-major order.
template <Element T>
Tensor tensor(const std::vector<T>& values, const Shape& shape);

/// Copies `values` into one dimension.
template <Element T>
Tensor tensor(const std::vector<T>& values) {
  return tensor<T>(values, {std::ssize(values)});
}

template <Element T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor(std::vector<T>(values));
}

}  // namespace reel
