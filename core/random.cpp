#include <reel/core/cpu/random.h>
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/random.h>

namespace reel {
namespace {

Tensor empty_floats(const char* op, const Shape& shape, TensorType type) {
  if (!is_floating(type.dtype)) throw Error("{}: makes f32 or f64, not {}", op, type.dtype);
  return empty(shape, type);
}

}  // namespace

uint64_t Generator::operator()() { return kernels::random_word(seed_, counter_++); }

Tensor rand(const Shape& shape, Generator& generator, TensorType type) {
  Tensor x = empty_floats("rand", shape, type);
  kernels::fill_uniform(x, generator(), 0, 1);
  return x;
}

Tensor randn(const Shape& shape, Generator& generator, TensorType type) {
  Tensor x = empty_floats("randn", shape, type);
  kernels::fill_normal(x, generator(), 0, 1);
  return x;
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, Generator& generator) {
  if (low >= high) throw Error("randint: there is no integer in [{}, {})", low, high);
  Tensor x = empty(shape, DType::i64);
  kernels::fill_integers(x, generator(), low, high);
  return x;
}

Tensor randperm(int64_t count, Generator& generator) {
  std::vector<int64_t> order(checked_numel({count}));
  Generator draws(generator());
  for (int64_t i = 0; i < count; ++i) {  // the Fisher-Yates shuffle
    order[i] = i;
    std::swap(order[i], order[draws() % (i + 1)]);
  }
  return tensor(order);
}

}  // namespace reel
