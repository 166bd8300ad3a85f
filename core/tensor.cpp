#include <reel/core/cpu/basic.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/tape_state.h>
#include <reel/core/tensor.h>

namespace reel {

using detail::Access;
using detail::Origin;

namespace {

bool aliases_parameter(Origin origin) {
  return origin.tape == Origin::parameter || origin.tape == Origin::untaped_view;
}

template <class T>
void check_holds(const Tensor& x) {
  if (x.dtype() != dtype_of<T>) throw Error("data: the tensor holds {}, not {}", x.dtype(), dtype_of<T>);
}

}  // namespace

Tensor Access::allocate(const Shape& shape, TensorType type) {
  Tensor x;
  x.storage_ = StorageRef(detail::allocate(checked_numel(shape) * element_size(type.dtype)));
  x.shape_ = shape;
  x.strides_ = contiguous_strides(shape);
  x.type_ = type;
  return x;
}

Tensor Access::view(const Tensor& x, const Shape& shape, const Shape& strides, int64_t offset) {
  storage(x);
  Tensor y = x;
  y.shape_ = shape;
  y.strides_ = strides;
  if (shape.numel() > 0) y.offset_ += offset;
  // Such a view follows the parameter's values, yet no tape could lead its gradient back, so tapes refuse it.
  y.origin_ = {aliases_parameter(x.origin_) && !TapeState::innermost ? Origin::untaped_view : Origin::untracked};
  return y;
}

std::byte* Access::mutable_bytes(const Tensor& x) {
  if (x.origin_.tape >= Origin::first_tape) throw Error("a tensor that a tape tracks cannot be changed in place");
  auto& version = storage(x).version;
  version.store(version.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  return bytes(x);
}

int64_t Tensor::size(int64_t dim) const { return shape_[resolve_dim("size", dim, shape_)]; }

bool Tensor::is_contiguous() const {
  int64_t stride = 1;
  for (int64_t d = dim(); d-- > 0; stride *= shape_[d]) {
    if (shape_[d] != 1 && strides_[d] != stride) return numel() == 0;
  }
  return true;
}

bool Tensor::is_tracked() const {
  if (origin_.tape == Origin::untracked || !defined()) return false;
  return !(aliases_parameter(origin_) && storage_.get()->frozen);
}

template <Element T>
T Tensor::item() const {
  if (numel() != 1) throw Error("item: shape {} has {} elements, not one", shape_, numel());
  return *kernels::dense(*this, dtype_of<T>).template data<T>();
}

template <Element T>
std::vector<T> Tensor::to_vector() const {
  const Tensor values = kernels::dense(*this, dtype_of<T>);
  return std::vector<T>(values.data<T>(), values.data<T>() + numel());
}

template <Element T>
const T* Tensor::data() const {
  check_holds<T>(*this);
  return reinterpret_cast<const T*>(Access::bytes(*this));
}

template <Element T>
T* Tensor::mutable_data() const {
  check_holds<T>(*this);
  return reinterpret_cast<T*>(Access::mutable_bytes(*this));
}

void Tensor::assign(const Tensor& source) const {
  check_broadcasts_to("assign", source.shape_, shape_);
  for (int64_t d = 0; d < dim(); ++d) {
    if (shape_[d] > 1 && strides_[d] == 0 && numel() > 0) throw Error("assign: an expanded tensor cannot be written");
  }
  if (source.origin_.tape >= Origin::first_tape && detail::TapeState::recording() && !Access::is_weight(*this) &&
      origin_.tape < Origin::first_tape) {
    throw Error(
        "assign: the source's gradient would be lost; join the parts with stack or scatter, or detach the source");
  }
  const bool may_overlap = source.storage_.get() == storage_.get();
  kernels::copy(may_overlap ? kernels::clone(source) : source, *this);
}

std::vector<Tensor> TensorList::to_vector() const {
  std::vector<Tensor> tensors(size_);
  for (size_t i = 0; i < size_; ++i) tensors[i] = (*this)[i];
  return tensors;
}

Tensor detach(const Tensor& x) {
  Tensor y = x;
  Access::set_origin(y, {});
  return y;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REEL_INSTANTIATE(T)                             \
  template T Tensor::item<T>() const;                   \
  template std::vector<T> Tensor::to_vector<T>() const; \
  template const T* Tensor::data<T>() const;            \
  template T* Tensor::mutable_data<T>() const
// NOLINTEND(bugprone-macro-parentheses)
REEL_INSTANTIATE(float);
REEL_INSTANTIATE(double);
REEL_INSTANTIATE(int64_t);
REEL_INSTANTIATE(bool);

}  // namespace reel
