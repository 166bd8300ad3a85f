#include <reel/core/cpu/loops.h>
#include <reel/core/cpu/random.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace reel::kernels {
namespace {

/// In [0, 1).
double unit(uint64_t word) { return static_cast<double>(static_cast<int64_t>(word >> 11)) * 0x1p-53; }

template <class T, class Draw>
void generate(const Tensor& out, int64_t cost, Draw draw) {
  T* y = writable<T>(out);
  parallel_for(out.numel(), cost, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = static_cast<T>(draw(static_cast<uint64_t>(i)));
  });
}

}  // namespace

void fill_uniform(const Tensor& out, uint64_t key, double low, double high) {
  with_float(out.dtype(), [&]<class T>() {
    const double highest = std::nextafter(static_cast<T>(high), static_cast<T>(low));  // rounding must not reach high
    generate<T>(out, 8, [=](uint64_t i) { return std::min(low + (high - low) * unit(random_word(key, i)), highest); });
  });
}

void fill_normal(const Tensor& out, uint64_t key, double mean, double std) {
  with_float(out.dtype(), [&]<class T>() {
    generate<T>(out, 128, [=](uint64_t i) {  // Box and Muller 1958
      const double radius = std::sqrt(-2 * std::log(1 - unit(random_word(key, 2 * i))));
      return mean + std * radius * std::cos(2 * std::numbers::pi * unit(random_word(key, 2 * i + 1)));
    });
  });
}

void fill_integers(const Tensor& out, uint64_t key, int64_t low, int64_t high) {
  const auto first = static_cast<uint64_t>(low);
  const auto range = static_cast<uint64_t>(high) - first;
  generate<int64_t>(out, 16, [=](uint64_t i) { return first + random_word(key, i) % range; });
}

}  // namespace reel::kernels
