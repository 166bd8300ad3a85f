#pragma once

#include <reel/core/tensor.h>

#include <vector>

namespace reel {

/// What `Tape::backward` returns: the gradient of each parameter and watched tensor, looked up by that tensor.
/// It is a value: it outlives its tape, and `+=` or `*=` on one never changes a copy.
class Gradients {
 public:
  /// Zeros if the output did not depend on `x`. Throws if `x` is neither a parameter nor watched by the tape.
  Tensor operator[](const Tensor& x) const;

  /// Whether a gradient reached `x`. Optimizers leave the other parameters alone.
  bool contains(const Tensor& x) const;

  /// For accumulating over several batches.
  Gradients& operator+=(const Gradients& other);
  Gradients& operator*=(double factor);

 private:
  friend class Tape;
  friend struct detail::Access;

  struct Entry {
    detail::Origin origin;
    Tensor gradient;  // undefined where none arrived
  };

  /// The position at which the entry of `origin` is, or belongs.
  size_t position(detail::Origin origin) const;
  const Entry* find(detail::Origin origin) const;
  void add(detail::Origin origin, Tensor gradient);

  std::vector<Entry> entries_;  // sorted by origin
};

}  // namespace reel
