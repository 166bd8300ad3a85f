#pragma once

#include <reel/core/internal/storage.h>
#include <reel/core/tensor.h>

namespace reel {
class Gradients;
}

namespace reel::detail {

struct Caveats;
struct Rows;

/// The storage that holds the elements of `x` as f64 during this thread's gradient check.
Storage& widened(const Tensor& x);

/// Gives the framework's own code access to the private members of Tensor and Gradients.
struct Access {
  /// Row-major, with its elements unset.
  static Tensor allocate(const Shape& shape, TensorType type);

  /// Row-major, with no elements of its own: they lie at `elements`, or are encoded if that is null.
  static Tensor elsewhere(const Shape& shape, TensorType type, void* elements);

  /// An untracked tensor on the storage of `x`, starting `offset` elements after `x` does.
  static Tensor view(const Tensor& x, const Shape& shape, const Shape& strides, int64_t offset);

  /// Another handle on the elements of `x`.
  static Tensor alias(const Tensor& x, Origin origin, Holder holder = Holder::other) {
    Tensor y(StorageRef(x.storage_, holder), x.offset_, x.shape_, x.strides_, x.type_);
    y.origin_ = origin;
    return y;
  }

  /// The whole storage of `x` as one dimension, in the dtype that it is stored in.
  static Tensor whole(const Tensor& x);
  static DType stored_dtype(const Tensor& x) { return x.type_.dtype; }
  static int64_t offset(const Tensor& x) { return x.offset_; }

  static Storage& storage(const Tensor& x) {
    if (!x.defined()) throw Error("an undefined tensor was used; it is default-constructed or moved from");
    return *x.storage_.get();
  }

  /// The storage that ops read and write: that of `x`, or its f64 copy during a gradient check.
  static Storage& elements(const Tensor& x) { return is_widening() ? widened(x) : storage(x); }
  static std::byte* bytes(const Tensor& x) { return elements(x).data() + x.offset_ * element_size(x.dtype()); }

  /// `bytes` for writing: checks that `x` may be written, and advances its version.
  static std::byte* mutable_bytes(const Tensor& x);

  static Origin origin(const Tensor& x) { return x.origin_; }

  /// Afterwards `x` no longer counts as the model's or the store's handle on a parameter or a buffer.
  static void set_origin(Tensor& x, Origin origin) {
    if (x.storage_.holder() != Holder::other) x.storage_ = StorageRef(x.storage_, Holder::other);
    x.origin_ = origin;
  }

  /// Makes `x` undefined. It keeps its origin and its shape.
  static void release(Tensor& x) { x.storage_ = {}; }

  /// Whether the two have the same elements in the same order.
  static bool is_same_view(const Tensor& a, const Tensor& b) {
    return a.storage_.get() == b.storage_.get() && a.offset_ == b.offset_ && a.shape_ == b.shape_ &&
           a.strides_ == b.strides_;
  }

  /// Stores `gradient`, which must be contiguous, as the gradient of `x`. It is not copied.
  static void set_gradient(Gradients& gradients, const Tensor& x, Tensor gradient);

  /// The rows in which the gradient of `x` is not zero, or null unless it is held so.
  static const Rows* rows(const Gradients& gradients, const Tensor& x);

  /// Null if there are none.
  static const Caveats* caveats(const Gradients& gradients);

  static bool is_parameter(const Tensor& x) { return x.origin_.kind == Origin::parameter; }

  /// Whether `x` is a parameter, or a view of one.
  static bool is_weight(const Tensor& x) { return storage(x).is_weight; }

  /// Whether `x` is dense and the only handle on its storage, so that writing to it can surprise nobody.
  static bool is_exclusive(const Tensor& x) {
    return storage(x).references == 1 && !storage(x).is_foreign && x.is_contiguous();
  }
};

}  // namespace reel::detail
