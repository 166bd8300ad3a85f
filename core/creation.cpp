#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/view.h>

#include <algorithm>
#include <cmath>

namespace reel {

Tensor empty(const Shape& shape, TensorType type) { return detail::Access::allocate(shape, type); }

Tensor detail::from_blob(void* data, DType dtype, const Shape& shape, Owner owner) {
  if (checked_numel(shape) == 0) return empty(shape, dtype);
  if (!data) throw Error("from_blob: the pointer is null, for shape {}", shape);
  if (reinterpret_cast<uintptr_t>(data) % element_size(dtype) != 0) {
    throw Error("from_blob: the pointer is not aligned for {}", dtype);
  }
  Tensor x = Access::elsewhere(shape, dtype, data);
  Storage& storage = Access::storage(x);
  new (storage.room()) Owner(std::move(owner));
  storage.is_foreign = true;
  storage.is_exposed = true;
  return x;
}

Tensor full(const Shape& shape, detail::Number value, TensorType type) {
  const double real = value;
  constexpr double i64_limit = 0x1p63;
  if (type.dtype == DType::i64 && !value.is_integer() && !(real >= -i64_limit && real < i64_limit)) {
    throw Error("full: i64 cannot hold {}", real);
  }
  Tensor x = empty(shape, type);
  kernels::fill(x, value);
  return x;
}

template <Element T>
Tensor tensor(const std::vector<T>& values, const Shape& shape) {
  Tensor x = empty(shape, dtype_of<T>);
  if (std::ssize(values) != x.numel()) {
    throw Error("tensor: shape {} takes {} values, not {}", shape, x.numel(), values.size());
  }
  x.write<T>([&](T* out) { std::ranges::copy(values, out); });
  return x;
}

template Tensor tensor(const std::vector<float>&, const Shape&);
template Tensor tensor(const std::vector<double>&, const Shape&);
template Tensor tensor(const std::vector<int64_t>&, const Shape&);
template Tensor tensor(const std::vector<bool>&, const Shape&);

Tensor eye(int64_t size, TensorType type) {
  Tensor x = zeros({size, size}, type);
  kernels::fill(view::strided(x, {size}, {size + 1}), 1);
  return x;
}

Tensor linspace(double start, double end, int64_t count, TensorType type) {
  std::vector<double> values(checked_numel({count}));
  const auto steps = static_cast<double>(std::max<int64_t>(count - 1, 1));
  for (int64_t i = 0; i < count; ++i) values[i] = std::lerp(start, end, static_cast<double>(i) / steps);
  return kernels::dense(tensor(values), type.dtype);
}

Tensor arange(int64_t start, int64_t end, int64_t step) {
  if (step == 0) throw Error("arange: the step is 0");
  // Unsigned, since the distance between two i64 values may overflow an i64.
  const auto distance = [](int64_t low, int64_t high) {
    return static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  };
  uint64_t count = 0;
  if (step > 0 && start < end) count = (distance(start, end) - 1) / distance(0, step) + 1;
  if (step < 0 && end < start) count = (distance(end, start) - 1) / distance(step, 0) + 1;
  Tensor x = empty({static_cast<int64_t>(std::min<uint64_t>(count, INT64_MAX))}, DType::i64);
  kernels::fill_range(x, start, step);
  return x;
}

}  // namespace reel
