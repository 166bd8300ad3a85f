#include <reel/core/cpu/random.h>

#include <cmath>
#include <numbers>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/core/cpu/simd/random_floats.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

constexpr int64_t draws_at_once = 256;
using Draws = std::array<double, draws_at_once>;

/// In [0, 1), from every `step`th word. Highway cannot multiply 64-bit lanes, but the compiler can.
HWY_NOINLINE void draw_units(uint64_t key, uint64_t first, uint64_t step, int64_t count, Draws& units) {
  for (int64_t i = 0; i < count; ++i) {
    units[i] = static_cast<double>(static_cast<int64_t>(random_word(key, first + step * i) >> 11)) * 0x1p-53;
  }
}

/// Calls `draw(first, count, values)` for each stretch of `out`, and stores the values.
template <class Draw>
void generate(const Tensor& out, int64_t cost, const Draw& draw) {
  with_float(out.dtype(), [&]<class T>() {
    parallel_for(out.numel(), cost, [&, y = writable<T>(out)](int64_t begin, int64_t end) {
      Draws values;
      for (int64_t first = begin; first < end; first += draws_at_once) {
        const int64_t count = std::min(draws_at_once, end - first);
        draw(first, count, values);
        for (auto block : Blocks<double>(count)) block.store(y + first, block.load(values.data()));
      }
    });
  });
}

void fill_uniform(const Tensor& out, uint64_t key, double low, double high) {
  // Rounding must not reach `high`.
  const double highest = out.dtype() == DType::f64 ? std::nextafter(high, low)
                                                   : std::nextafter(static_cast<float>(high), static_cast<float>(low));
  generate(out, 4, [=](int64_t first, int64_t count, Draws& values) {
    draw_units(key, first, 1, count, values);
    for (int64_t i = 0; i < count; ++i) values[i] = std::min(low + (high - low) * values[i], highest);
  });
}

/// Box and Muller 1958
void fill_normal(const Tensor& out, uint64_t key, double mean, double std) {
  generate(out, 24, [=](int64_t first, int64_t count, Draws& values) {
    const Tag<double> tag;
    Draws turns;
    draw_units(key, 2 * first, 2, count, values);
    draw_units(key, 2 * first + 1, 2, count, turns);
    for (auto block : Blocks<double>(count)) {
      const auto radius = hn::Sqrt(splat<double>(-2) * hn::Log(tag, splat<double>(1) - block.load(values.data())));
      const auto cosine = hn::Cos(tag, splat<double>(2 * std::numbers::pi) * block.load(turns.data()));
      block.store(values.data(), hn::MulAdd(splat<double>(std) * radius, cosine, splat<double>(mean)));
    }
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(fill_uniform);
void fill_uniform(const Tensor& out, uint64_t key, double low, double high) {
  REEL_DISPATCH(fill_uniform)(out, key, low, high);
}

HWY_EXPORT(fill_normal);
void fill_normal(const Tensor& out, uint64_t key, double mean, double std) {
  REEL_DISPATCH(fill_normal)(out, key, mean, std);
}

}  // namespace reel::kernels
#endif
