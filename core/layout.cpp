#include <reel/core/creation.h>
#include <reel/core/internal/view.h>

#include <algorithm>
#include <numeric>

namespace reel {

Shape view::memory_order(const Tensor& x) {
  const int64_t* sizes = x.shape().begin();
  const int64_t* strides = x.strides().begin();

  // Only the dimensions that are longer than 1 change places.
  std::array<int64_t, Shape::max_size> order{};
  std::iota(order.begin(), order.end(), 0);
  bool has_order = true;
  for (int64_t d = 0; d < x.dim(); ++d) has_order &= sizes[d] == 1 || strides[d] > 0;
  for (int64_t i = 0; has_order && i < x.dim(); ++i) {
    for (int64_t j = i + 1; sizes[i] > 1 && j < x.dim(); ++j) {
      if (sizes[j] > 1 && strides[order[j]] > strides[order[i]]) std::swap(order[i], order[j]);
    }
  }
  return Shape(order.data(), order.data() + x.dim());
}

Tensor kernels::empty_beside(const Shape& shape, TensorType type, TensorList inputs) {
  const Tensor* model = nullptr;
  for (size_t k = inputs.size(); k-- > 0;) {
    if (inputs[k].shape() != shape) continue;
    if (inputs[k].is_contiguous()) return empty(shape, type);
    model = &inputs[k];
  }
  Tensor y = empty(shape, type);
  if (!model) return y;
  const Shape order = view::memory_order(*model);
  Shape strides = shape;
  for (int64_t i = shape.size() - 1, stride = 1; i >= 0; --i) {
    strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
  return view::strided(y, shape, strides);
}

}  // namespace reel
