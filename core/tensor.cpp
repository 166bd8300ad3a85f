#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/encoded.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/hidden_reads.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/widening.h>
#include <reel/core/tensor.h>

namespace reel {

using detail::Access;
using detail::Origin;
using detail::TapeState;
using detail::Widening;

namespace {

bool aliases_parameter(Origin origin) {
  return origin.kind == Origin::parameter || origin.kind == Origin::untaped_view;
}

template <class T>
void check_holds(const Tensor& x) {
  if (x.dtype() != dtype_of<T>) throw Error("data: the tensor holds {}, not {}", x.dtype(), dtype_of<T>);
}

void check_writable(const Tensor& x) {
  if (Access::origin(x).kind == Origin::taped) throw Error("a tensor that a tape tracks cannot be changed in place");
}

/// Whether the caller wants floats in a gradient check, where every tensor holds doubles.
template <class T>
bool is_narrowing(const Tensor& x) {
  return std::is_same_v<T, float> && detail::is_widening() && is_floating(x.dtype());
}

/// Tells a running gradient check, and a derivative that is being recorded, that the elements of `x` are read as T.
template <class T>
void note_read(const Tensor& x) {
  if (is_narrowing<T>(x)) Widening::current->note_narrow_read(x);
  if (TapeState* tape = TapeState::innermost; tape && tape->hidden_reads) tape->hidden_reads->note_read(x);
}

}  // namespace

Tensor Access::allocate(const Shape& shape, TensorType type) {
  if (type.dtype == DType::f32 && is_widening()) type.dtype = DType::f64;
  Tensor x(StorageRef(detail::allocate(checked_numel(shape) * element_size(type.dtype))), 0, shape, shape, type);
  // In place, since a small op would notice the copy that `contiguous_strides` returns.
  for (int64_t d = shape.size() - 1, stride = 1; d >= 0; --d) {
    x.strides_[d] = stride;
    stride *= shape[d];
  }
  return x;
}

Tensor Access::elsewhere(const Shape& shape, TensorType type, void* elements) {
  const int64_t size = checked_numel(shape) * element_size(type.dtype);
  Tensor x(StorageRef(detail::allocate(sizeof(Owner))), 0, shape, contiguous_strides(shape), type);
  x.storage_.get()->elements = static_cast<std::byte*>(elements);
  x.storage_.get()->size = size;
  return x;
}

Tensor Access::view(const Tensor& x, const Shape& shape, const Shape& strides, int64_t offset) {
  storage(x);  // throws if `x` is undefined
  Tensor y(StorageRef(x.storage_, Holder::other), x.offset_ + (shape.numel() > 0 ? offset : 0), shape, strides,
           x.type_);
  // Such a view follows the parameter's values, yet no tape could lead its gradient back, so tapes refuse it.
  if (aliases_parameter(x.origin_) && !TapeState::innermost) {
    y.origin_ = {.kind = Origin::untaped_view, .number = x.origin_.number};
  }
  return y;
}

Tensor Access::whole(const Tensor& x) {
  Tensor all = view(detach(x), {storage(x).size / element_size(x.type_.dtype)}, {1}, 0);
  all.offset_ = 0;
  return all;
}

std::byte* Access::mutable_bytes(const Tensor& x) {
  check_writable(x);
  if (is_weight(x)) prepare_write(x, true);
  elements(x).count_write();
  return bytes(x);
}

int64_t Tensor::size(int64_t dim) const { return shape_[resolve_dim("size", dim, shape_)]; }

void Tensor::check_rank(int64_t rank) const {
  if (dim() != rank) throw Error("sizes: shape {} does not have {} dimensions", shape_, rank);
}

bool Tensor::is_contiguous() const {
  int64_t stride = 1;
  for (int64_t d = dim() - 1; d >= 0; --d) {
    const int64_t size = shape_.begin()[d];
    if (size != 1 && strides_.begin()[d] != stride) return numel() == 0;
    stride *= size;
  }
  return true;
}

bool Tensor::is_tracked() const {
  if (origin_.kind < Origin::untaped_view || !defined()) return false;
  return origin_.kind == Origin::taped || !storage_.get()->frozen;
}

template <Element T>
T Tensor::item() const {
  if (numel() != 1) throw Error("item: shape {} has {} elements, not one", shape_, numel());
  note_read<T>(*this);
  return *kernels::dense(*this, dtype_of<T>).template data<T>();
}

template <Element T>
std::vector<T> Tensor::to_vector() const {
  note_read<T>(*this);
  const Tensor values = kernels::dense(*this, dtype_of<T>);
  return std::vector<T>(values.data<T>(), values.data<T>() + numel());
}

template <Element T>
const T* Tensor::data() const {
  note_read<T>(*this);
  if (is_narrowing<T>(*this)) return reinterpret_cast<const T*>(Widening::current->narrow(*this, false));
  check_holds<T>(*this);
  return reinterpret_cast<const T*>(Access::bytes(*this));
}

template <Element T>
T* Tensor::begin_write() const {
  check_writable(*this);
  if (Access::is_weight(*this)) detail::prepare_write(*this, false);
  if (is_narrowing<T>(*this)) return reinterpret_cast<T*>(Widening::current->narrow(*this, true));
  check_holds<T>(*this);
  return reinterpret_cast<T*>(Access::mutable_bytes(*this));
}

template <Element T>
T* Tensor::mutable_data() const {
  T* first = begin_write<T>();
  // A check's f64 copy of an f32 tensor leaves the tensor itself as it was.
  if (!is_narrowing<T>(*this)) Access::elements(*this).is_exposed = true;
  return first;
}

void Tensor::assign(const Tensor& source) const {
  const OpCall call(*this, source);
  check_broadcasts_to("assign", source.shape_, shape_);
  for (int64_t d = 0; d < dim(); ++d) {
    if (shape_[d] > 1 && strides_[d] == 0 && numel() > 0) throw Error("assign: an expanded tensor cannot be written");
  }
  if (source.origin_.kind == Origin::taped && TapeState::recording() && !Access::is_weight(*this) &&
      origin_.kind != Origin::taped) {
    throw Error(
        "assign: the source's gradient would be lost; join the parts with stack or scatter, or detach the source");
  }
  if (kernels::EncodedMatrix::of(*this)) return kernels::encode_into(source, *this);
  const bool may_overlap =
      source.storage_.get() == storage_.get() || Access::storage(source).is_foreign || storage_.get()->is_foreign;
  kernels::copy(may_overlap ? kernels::clone(source) : source, *this);
}

std::vector<Tensor> TensorList::to_vector() const {
  std::vector<Tensor> tensors(size_);
  for (size_t i = 0; i < size_; ++i) tensors[i] = (*this)[i];
  return tensors;
}

Tensor detach(const Tensor& x) { return Access::alias(x, {}); }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REEL_INSTANTIATE(T)                             \
  template T Tensor::item<T>() const;                   \
  template std::vector<T> Tensor::to_vector<T>() const; \
  template const T* Tensor::data<T>() const;            \
  template T* Tensor::begin_write<T>() const;           \
  template T* Tensor::mutable_data<T>() const
// NOLINTEND(bugprone-macro-parentheses)
REEL_INSTANTIATE(float);
REEL_INSTANTIATE(double);
REEL_INSTANTIATE(int64_t);
REEL_INSTANTIATE(bool);

}  // namespace reel
