#pragma once

#include <reel/core/internal/storage.h>
#include <reel/core/tensor.h>

namespace reel {
class Gradients;
}

namespace reel::detail {

/// The framework's way to a tensor's private parts.
struct Access {
  /// Row-major, with its elements unset.
  static Tensor allocate(const Shape& shape, TensorType type);

  /// An untracked tensor on the storage of `x`, starting `offset` elements after `x` does.
  static Tensor view(const Tensor& x, const Shape& shape, const Shape& strides, int64_t offset);

  static Storage& storage(const Tensor& x) {
    if (!x.defined()) throw Error("an undefined tensor was used; it is default-constructed or moved from");
    return *x.storage_.get();
  }
  static std::byte* bytes(const Tensor& x) { return storage(x).data() + x.offset_ * element_size(x.dtype()); }

  /// The same, once the write has been allowed and counted.
  static std::byte* mutable_bytes(const Tensor& x);

  static Origin origin(const Tensor& x) { return x.origin_; }
  static void set_origin(Tensor& x, Origin origin) { x.origin_ = origin; }

  /// Makes a contiguous `gradient` that of `x`, without a copy.
  static void set_gradient(Gradients& gradients, const Tensor& x, Tensor gradient);

  static bool is_parameter(const Tensor& x) { return x.origin_.tape == Origin::parameter; }

  /// Whether `x` is a parameter, or a view of one.
  static bool is_weight(const Tensor& x) { return storage(x).packed != nullptr; }

  /// Whether `x` is dense and the only handle on its storage, so that writing to it can surprise nobody.
  static bool is_exclusive(const Tensor& x) { return storage(x).references == 1 && x.is_contiguous(); }
};

}  // namespace reel::detail
