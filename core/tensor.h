#pragma once

#include <reel/core/dtype.h>
#include <reel/core/error.h>
#include <reel/core/shape.h>

#include <initializer_list>
#include <iosfwd>
#include <string>
#include <utility>
#include <vector>

namespace reel {
namespace detail {

struct Access;
struct Storage;
void retain(Storage* storage) noexcept;
void release(Storage* storage) noexcept;

/// A counted reference to a storage.
class StorageRef {
 public:
  StorageRef() = default;
  explicit StorageRef(Storage* adopted) : storage_(adopted) {}
  StorageRef(const StorageRef& other) : storage_(other.storage_) {
    if (storage_) retain(storage_);
  }
  StorageRef(StorageRef&& other) noexcept : storage_(std::exchange(other.storage_, nullptr)) {}
  StorageRef& operator=(StorageRef other) noexcept {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~StorageRef() {
    if (storage_) release(storage_);
  }
  Storage* get() const { return storage_; }

 private:
  Storage* storage_ = nullptr;
};

/// What a gradient is filed under: a node of a tape, or a parameter.
struct Origin {
  enum : uint64_t { untracked, parameter, untaped_view, first_tape };
  uint64_t tape = untracked;
  uint64_t node = 0;

  bool operator==(const Origin&) const = default;
};

}  // namespace detail

/// A handle on a strided array. Copies and views share the elements; `clone` copies them.
class Tensor {
 public:
  /// An undefined tensor, which stands for an optional argument that is left out.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;

  /// These move the handle, and leave the elements alone. So `select(x, 0, 0) = y` does not compile: use `assign`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;

  bool defined() const { return storage_.get() != nullptr; }

  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }  ///< in elements
  int64_t dim() const { return shape_.size(); }
  int64_t size(int64_t dim) const;  ///< a negative `dim` counts from the end
  int64_t numel() const { return shape_.numel(); }
  TensorType type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  Device device() const { return type_.device; }
  bool is_contiguous() const;

  /// Whether this is a parameter that is not frozen, or was watched or computed on a tape.
  bool is_tracked() const;

  /// The only element, converted to T.
  template <Element T>
  T item() const;

  /// The elements in row-major order, converted to T.
  template <Element T>
  std::vector<T> to_vector() const;

  /// The first element; `strides` leads to the others. T must be the dtype's own type.
  template <Element T>
  const T* data() const;

  /// The same, for writing. The call counts as the change, so ask again for each one.
  template <Element T>
  T* mutable_data() const;

  /// Overwrites the elements with `source`, broadcast and converted. No tape records this, so a source that the
  /// recording tape computed has to be detached, unless this is a parameter.
  void assign(const Tensor& source) const;

 private:
  friend struct detail::Access;

  detail::StorageRef storage_;
  int64_t offset_ = 0;  // in elements
  Shape shape_;
  Shape strides_;
  TensorType type_;
  detail::Origin origin_;
};

/// A parameter type for `{a, b}` or a vector of tensors. It copies nothing, so it must not outlive the call.
class TensorList {
 public:
  struct Item {
    Item(const Tensor& tensor) : tensor(&tensor) {}
    const Tensor* tensor;
  };

  TensorList(std::initializer_list<Item> items) : size_(items.size()) { items_ = items.begin(); }
  TensorList(const std::vector<Tensor>& tensors) : tensors_(tensors.data()), size_(tensors.size()) {}

  size_t size() const { return size_; }
  const Tensor& operator[](size_t i) const { return items_ ? *items_[i].tensor : tensors_[i]; }
  std::vector<Tensor> to_vector() const;

 private:
  const Item* items_ = nullptr;
  const Tensor* tensors_ = nullptr;
  size_t size_;
};

/// The same elements, as a constant that no gradient flows through.
Tensor detach(const Tensor& x);

std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

}  // namespace reel

template <>
struct fmt::formatter<reel::Tensor> : reel::detail::Formatter {};
