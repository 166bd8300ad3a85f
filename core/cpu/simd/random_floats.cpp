#include <reel/core/cpu/random.h>

#include <cmath>
#include <numbers>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/core/cpu/simd/random_floats.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

constexpr int64_t draws_at_once = 256;
using Draws = std::array<double, draws_at_once>;

/// The low 64 bits of each product. Highway has no such multiplication, nor has AVX2.
template <class Words>
HWY_INLINE Words times(Words z, uint64_t factor) {
  const hn::Repartition<uint32_t, hn::DFromV<Words>> halves;
  const auto product = [&](Words a, uint64_t b) REEL_INLINE {
    return hn::MulEven(hn::BitCast(halves, a), hn::Set(halves, static_cast<uint32_t>(b)));
  };
  return product(z, factor) + hn::ShiftLeft<32>(product(hn::ShiftRight<32>(z), factor) + product(z, factor >> 32));
}

/// In [0, 1), from the top 53 bits of every `step`th `random_word`. It fills whole vectors.
template <class Word = uint64_t>
HWY_NOINLINE void draw_units(uint64_t key, uint64_t first, uint64_t step, int64_t count, Draws& units) {
  if constexpr (lanes<Word> == 1) {
    for (int64_t i = 0; i < count; ++i) {
      units[i] = static_cast<double>(random_word(key, first + step * i) >> 11) * 0x1p-53;
    }
  } else {
    const Tag<Word> tag;
    // A small integer becomes a double by standing in the low bits of 2^52.
    const auto as_double = [&](Vec<Word> small) REEL_INLINE {
      return hn::BitCast(Tag<double>(), hn::Or(small, hn::BitCast(tag, splat<double>(0x1p52)))) - splat<double>(0x1p52);
    };
    Vec<Word> state =
        hn::Set(tag, key + (first + 1) * split_mix::gamma) + times(hn::Iota(tag, 0), step * split_mix::gamma);
    for (int64_t at = 0; at < count; at += lanes<Word>) {
      Vec<Word> z = times(hn::Xor(state, hn::ShiftRight<30>(state)), split_mix::first_factor);
      z = times(hn::Xor(z, hn::ShiftRight<27>(z)), split_mix::second_factor);
      z = hn::Xor(z, hn::ShiftRight<31>(z));
      const Vec<double> last_bit = as_double(hn::And(z, hn::Set(tag, 1 << 11))) * splat<double>(0x1p-64);
      hn::StoreU(hn::MulAdd(as_double(hn::ShiftRight<12>(z)), splat<double>(0x1p-52), last_bit), Tag<double>(),
                 &units[at]);
      state = state + hn::Set(tag, lanes<Word> * step * split_mix::gamma);
    }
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

/// The sum of coefficient(k) x^k over the first N powers.
template <int N, class Coefficient>
HWY_INLINE Vec<double> power_series(Vec<double> x, Coefficient) {
  static constexpr auto coefficients = [] {
    std::array<double, N> all{};
    for (int k = 0; k < N; ++k) all[k] = Coefficient()(k);
    return all;
  }();
  Vec<double> sum = splat<double>(coefficients[N - 1]);
#pragma GCC unroll 16
  for (int k = N - 2; k >= 0; --k) sum = hn::MulAdd(sum, x, splat<double>(coefficients[k]));
  return sum;
}

/// Of a number in (0, 1]. It is 2^e m for an m within a factor sqrt(2) of 1, and log(m) = 2 atanh((m - 1) / (m + 1)).
HWY_INLINE Vec<double> log_of_unit(Vec<double> x) {
  const Tag<uint64_t> words;
  const auto field = hn::ShiftRight<52>(hn::BitCast(words, x * splat<double>(std::numbers::sqrt2)));
  const Vec<double> power = hn::BitCast(Tag<double>(), hn::ShiftLeft<52>(field));
  // The low bits of 2^52 count ones.
  const auto counted = hn::Or(field, hn::BitCast(words, splat<double>(0x1p52)));
  const Vec<double> exponent = hn::BitCast(Tag<double>(), counted) - splat<double>(0x1p52 + 1023);
  const Vec<double> s = (x - power) / (x + power);
  const Vec<double> log_m = s * power_series<10>(s * s, [](int k) { return 2.0 / (2 * k + 1); });
  return hn::MulAdd(exponent, splat<double>(std::numbers::ln2), log_m);
}

/// cos(2 pi turns) for turns in [0, 1), as the sine of an angle within pi / 2 of 0.
HWY_INLINE Vec<double> cos_of_turns(Vec<double> turns) {
  const Vec<double> angle =
      (hn::Abs(turns - splat<double>(0.5)) - splat<double>(0.25)) * splat<double>(2 * std::numbers::pi);
  return angle * power_series<11>(angle * angle, [](int k) {
           double coefficient = 1;
           for (int i = 1; i <= k; ++i) coefficient /= -2 * i * (2 * i + 1);
           return coefficient;
         });
}

/// Box and Muller 1958
void fill_normal(const Tensor& out, uint64_t key, double mean, double std) {
  generate(out, 24, [=](int64_t first, int64_t count, Draws& values) {
    Draws turns;
    draw_units(key, 2 * first, 2, count, values);
    draw_units(key, 2 * first + 1, 2, count, turns);
    for (auto block : Blocks<double>(count)) {
      const auto radius = hn::Sqrt(splat<double>(-2) * log_of_unit(splat<double>(1) - block.load(values.data())));
      const auto cosine = cos_of_turns(block.load(turns.data()));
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
