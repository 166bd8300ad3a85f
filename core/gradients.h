#pragma once

#include <reel/core/tensor.h>

#include <memory>
#include <vector>

namespace reel {
namespace detail {
struct Caveats;
class RowGradient;
}  // namespace detail

/// What `Tape::backward` returns: the gradient of each parameter and watched tensor, looked up by that tensor.
/// It is a value: it outlives its tape, and `+=` or `*=` on one never changes a copy.
class Gradients {
 public:
  // These are not inline, since every program would compile them.
  Gradients();
  Gradients(const Gradients& other);
  Gradients(Gradients&& other) noexcept;
  Gradients& operator=(const Gradients& other);
  Gradients& operator=(Gradients&& other) noexcept;
  ~Gradients();

  /// The gradient of `x`, or zeros if the output did not depend on it. Throws if `x` is neither a parameter nor watched
  /// by the tape, or if part of its gradient would have to pass through an outer tape or another thread.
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
    Tensor gradient;                              // undefined where none arrived, or it is held as rows
    std::shared_ptr<detail::RowGradient> rows{};  // null unless it is

    Tensor whole() const;
    void add(const Entry& other);
  };

  Gradients(std::vector<Entry> entries, std::shared_ptr<const detail::Caveats> caveats);

  /// The position at which the entry of `origin` is, or belongs.
  size_t position(detail::Origin origin) const;
  const Entry* find(detail::Origin origin) const;

  std::vector<Entry> entries_;                      // sorted by origin
  std::shared_ptr<const detail::Caveats> caveats_;  // null if there are none
};

}  // namespace reel
