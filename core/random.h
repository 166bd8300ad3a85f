#pragma once

#include <reel/core/tensor.h>

namespace reel {

/// A counter-based random generator: the nth draw depends only on the seed and n. A copy gives the same sequence as the
/// original. A random tensor uses up 1 draw, whatever its size. It also works with the standard library, as in
/// `std::shuffle(first, last, generator)`.
class Generator {
 public:
  using result_type = uint64_t;

  explicit Generator(uint64_t seed = 0) : seed_(seed) {}

  uint64_t operator()();
  static constexpr uint64_t min() { return 0; }
  static constexpr uint64_t max() { return UINT64_MAX; }

 private:
  uint64_t seed_;
  uint64_t counter_ = 0;
};

/// Uniform in [0, 1).
Tensor rand(const Shape& shape, Generator& generator, TensorType type = {});

/// Normal, with mean 0 and standard deviation 1.
Tensor randn(const Shape& shape, Generator& generator, TensorType type = {});

inline Tensor rand_like(const Tensor& x, Generator& generator) { return rand(x.shape(), generator, x.type()); }
inline Tensor randn_like(const Tensor& x, Generator& generator) { return randn(x.shape(), generator, x.type()); }

/// Uniform i64 in [low, high).
Tensor randint(int64_t low, int64_t high, const Shape& shape, Generator& generator);

/// The i64 values from 0 to count - 1, in random order.
Tensor randperm(int64_t count, Generator& generator);

}  // namespace reel
