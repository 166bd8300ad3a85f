#pragma once

#include <reel/core/dtype.h>
#include <reel/core/error.h>
#include <reel/core/shape.h>

#include <array>
#include <atomic>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <utility>
#include <vector>

namespace reel {
namespace detail {

struct Access;
struct Storage;

/// Who holds this handle on a parameter or a buffer. The model's handles are counted, so that Reel notices when `=`
/// overwrites the last of them.
enum class Holder : uint8_t { other, store, model };

void retain(Storage* storage, Holder holder) noexcept;
void release(Storage* storage, Holder holder) noexcept;

/// A counted reference to a storage.
class StorageRef {
 public:
  StorageRef() = default;
  explicit StorageRef(Storage* adopted, Holder holder = Holder::other) : storage_(adopted), holder_(holder) {}
  StorageRef(const StorageRef& other) : StorageRef(other, other.holder_) {}
  StorageRef(const StorageRef& other, Holder holder) : storage_(other.storage_), holder_(holder) {
    if (storage_) retain(storage_, holder_);
  }
  StorageRef(StorageRef&& other) noexcept
      : storage_(std::exchange(other.storage_, nullptr)), holder_(std::exchange(other.holder_, Holder::other)) {}
  StorageRef& operator=(StorageRef other) noexcept {
    if (holder_ != Holder::other || other.holder_ != Holder::other) note_replacement(other);
    std::swap(storage_, other.storage_);
    std::swap(holder_, other.holder_);
    return *this;
  }
  ~StorageRef() {
    if (storage_) release(storage_, holder_);
  }

  Storage* get() const { return storage_; }
  Holder holder() const { return holder_; }

 private:
  void note_replacement(const StorageRef& replacement) const noexcept;

  Storage* storage_ = nullptr;
  Holder holder_ = Holder::other;
};

/// Where a tensor comes from, which decides where its gradient goes.
struct Origin {
  enum Kind : uint32_t {
    constant,
    untaped_result,  ///< a constant that was computed from parameters with no tape
    unguarded,       ///< a constant such as dropout of plain data, under a tape but no Training or Evaluation
    off_tape,        ///< a constant that was computed from a tape's tensors after its end, or on another thread
    untaped_view,    ///< a view of a parameter, taken with no tape
    parameter,
    taped
  };

  Kind kind = constant;
  uint32_t further = 0;  ///< an untaped result may come from any of the parameters `number` to `number + further`
  uint64_t tape = 0;     ///< its tape's id. For an untaped result, the id of the newest tape when it was computed
  uint64_t number = 0;   ///< the index of its node, its parameter or its unguarded layer, depending on `kind`

  auto operator<=>(const Origin&) const = default;
};

/// How many gradient checks are running in the process. On a thread that runs one, f32 tensors read as f64. Every
/// kernel reads this, so it has a cache line to itself.
struct alignas(64) Widenings {
  std::atomic<int> count = 0;
};
inline constinit Widenings widenings;

bool is_thread_widening() noexcept;
inline bool is_widening() { return widenings.count.load(std::memory_order_relaxed) > 0 && is_thread_widening(); }

}  // namespace detail

/// A handle on a strided array. Copies and views share the elements; `clone` copies them.
class Tensor {
 public:
  /// An undefined tensor, which stands for an optional argument that is left out.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;

  /// These rebind the handle, and leave the elements alone. So `select(x, 0, 0) = y` does not compile: use `assign`.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;

  bool defined() const { return storage_.get() != nullptr; }

  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }  ///< in elements
  int64_t dim() const { return shape_.size(); }
  int64_t size(int64_t dim) const;  ///< a negative `dim` counts from the end
  int64_t numel() const { return shape_.numel(); }
  TensorType type() const { return {dtype(), device()}; }
  DType dtype() const { return type_.dtype == DType::f32 && detail::is_widening() ? DType::f64 : type_.dtype; }
  Device device() const { return type_.device; }
  bool is_contiguous() const;

  /// The sizes of a tensor that must have N dimensions, as in `auto [batch, time, width] = x.sizes<3>();`
  template <size_t N>
  std::array<int64_t, N> sizes() const {
    check_rank(N);
    std::array<int64_t, N> all{};
    for (size_t d = 0; d < N; ++d) all[d] = shape_.begin()[d];
    return all;
  }

  /// `select(x, 0, index)`: a view, through which gradients flow. A negative `index` counts from the end.
  Tensor operator[](int64_t index) const;
  Tensor operator[](detail::NotAnInteger auto) const = delete;

  /// Whether this is a parameter that is not frozen, or was watched or computed on a tape.
  bool is_tracked() const;

  /// The only element, converted to T.
  template <Element T>
  T item() const;

  /// The elements in row-major order, converted to T.
  template <Element T>
  std::vector<T> to_vector() const;

  /// A pointer to the first element; use `strides` to reach the others. T must match the dtype.
  template <Element T>
  const T* data() const;

  /// Calls `writer(T* first)`, which may change the elements until it returns.
  template <Element T, class Writer>
  void write(const Writer& writer) const {
    writer(begin_write<T>());
    begin_write<T>();  // counts the change again, in case an op read the tensor in the middle of it
  }

  /// A pointer to the first element, which you may keep and write through at any time. Reel cannot see those writes, so
  /// from then on it checks that the elements have not changed between forward and backward, and repacks a parameter
  /// for every matrix product. `write` and `assign` have neither cost.
  template <Element T>
  T* mutable_data() const;

  /// Overwrites the elements with `source`, broadcast and converted. No tape records the copy, so detach a source that
  /// the recording tape computed, unless the destination is a parameter.
  void assign(const Tensor& source) const;

 private:
  friend struct detail::Access;

  Tensor(detail::StorageRef storage, int64_t offset, const Shape& shape, const Shape& strides, TensorType type)
      : storage_(std::move(storage)), offset_(offset), shape_(shape), strides_(strides), type_(type) {}

  template <Element T>
  T* begin_write() const;

  void check_rank(int64_t rank) const;

  detail::StorageRef storage_;
  int64_t offset_ = 0;  // in elements
  Shape shape_;
  Shape strides_;
  TensorType type_;
  detail::Origin origin_;
};

/// An argument that accepts `{a, b}` or a vector of tensors. It copies nothing, so it must not outlive the call.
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
