// Products in int8 and int4. Within a group the sums are exact integers, and so the same on every instruction set.
#include <reel/core/cpu/packed.h>

#include <memory>
#include <utility>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/core/cpu/simd/quantized.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd/quantized_groups.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE::quantized {

// A `Dot` multiplies four unsigned bytes of a weight by four signed bytes of an input, in each lane. `step` adds the
// products to a sum of its own kind, and `total` turns a whole group's into an i32. It counts each code `bias` too low.

#if HWY_TARGET <= HWY_SSSE3

/// x86 adds the products in pairs, in 16 bits. Those of int4 are small enough to stay there for a whole group.
template <int Bits>
struct Dot {
  static constexpr int bits = Bits;
  static constexpr float bias = 0;

  static HWY_INLINE Integers step(Integers sum, Integers weights, Integers inputs) {
#if HWY_TARGET <= HWY_AVX3
    const Vec<int16_t> pairs{_mm512_maddubs_epi16(weights.raw, inputs.raw)};
#elif HWY_TARGET == HWY_AVX2
    const Vec<int16_t> pairs{_mm256_maddubs_epi16(weights.raw, inputs.raw)};
#else
    const Vec<int16_t> pairs{_mm_maddubs_epi16(weights.raw, inputs.raw)};
#endif
    sum = Bits == 8 ? sum + widened(as_integers(pairs)) : as_integers(hn::BitCast(Tag<int16_t>(), sum) + pairs);
    asm("" : "+v"(sum.raw));  // or the compiler reorders the additions, and runs out of registers
    return sum;
  }

  static HWY_INLINE Integers total(Integers sum) { return Bits == 8 ? sum : widened(sum); }

  static HWY_INLINE Integers widened(Integers pairs) {
    const Vec<int16_t> ones = splat<int16_t>(1);
#if HWY_TARGET <= HWY_AVX3
    return {_mm512_madd_epi16(pairs.raw, ones.raw)};
#elif HWY_TARGET == HWY_AVX2
    return {_mm256_madd_epi16(pairs.raw, ones.raw)};
#else
    return {_mm_madd_epi16(pairs.raw, ones.raw)};
#endif
  }
};

#elif HWY_TARGET == HWY_NEON

/// NEON multiplies signed bytes by signed ones.
template <int Bits>
struct Dot {
  static constexpr int bits = Bits;
  static constexpr float bias = Bits == 8 ? 128 : 0;

  static HWY_INLINE Integers step(Integers sum, Integers weights, Integers inputs) {
    const int8x16_t left = vreinterpretq_s8_s32(inputs.raw);
    const int8x16_t right = veorq_s8(vreinterpretq_s8_s32(weights.raw), vdupq_n_s8(Bits == 8 ? -128 : 0));
    const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right));
    return Integers(vpadalq_s16(sum.raw, pairs));
  }

  static HWY_INLINE Integers total(Integers sum) { return sum; }
};

#else

template <int Bits>
struct Dot {
  static constexpr int bits = Bits;
  static constexpr float bias = 0;

  static HWY_INLINE Integers step(Integers sum, Integers weights, Integers inputs) {
    for (int shift = 0; shift < 32; shift += 8) {
      const Integers weight = hn::And(hn::ShiftRightSame(weights, shift), splat<int32_t>(0xFF));
      const auto on_top = hn::ShiftLeftSame(hn::BitCast(Tag<uint32_t>(), inputs), 24 - shift);
      sum = sum + weight * hn::ShiftRight<24>(as_integers(on_top));
    }
    return sum;
  }

  static HWY_INLINE Integers total(Integers sum) { return sum; }
};

#endif

#if HWY_TARGET <= HWY_AVX3
/// With VNNI. Assembly needs no target of its own, as its intrinsic would.
template <int Bits>
struct NativeDot : Dot<Bits> {
  static HWY_INLINE Integers step(Integers sum, Integers weights, Integers inputs) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(weights.raw), "v"(inputs.raw));
    return sum;
  }

  static HWY_INLINE Integers total(Integers sum) { return sum; }
};
#endif

// A tile's sums leave a few registers free, of which AVX-512 and NEON have 32.
constexpr int64_t tile_panels = lanes<float> == width ? 4 : 1;
constexpr int64_t tile_rows = lanes<float> >= 8 || HWY_TARGET == HWY_NEON ? 5 : 2;

struct Tile {
  const LeftGroup* left;  ///< [groups, tile rows]
  const float* panel;
  int64_t groups;
  int64_t panel_size;
  int64_t ahead;  ///< how far past each line is the one to bring into the cache
  float* totals;  ///< [tile rows, tile panels * width], which it adds to
};

template <class D, int64_t Rows, int64_t Panels>
void multiply_tile(const Tile& tile) {
  using L = Layout<D::bits>;
  constexpr int64_t n = lanes<float>;
  constexpr int64_t vectors = Panels * width / n;
  const Tag<float> tag;
  const auto [first_left, first_line, groups, panel_size, ahead, totals] = tile;
  const auto load = [panel_size = panel_size](const float* line, int64_t v) REEL_INLINE {
    return hn::LoadU(Tag<float>(), line + v * n / width * panel_size + v * n % width);
  };
  for (int64_t group = 0; group < groups; ++group) {
    const LeftGroup* left = first_left + group * tile_rows;
    const float* grids = first_line + group * L::group_words;
    __builtin_prefetch(grids + ahead, 0, 2);
    std::array<Integers, Rows * vectors> sums;
#pragma GCC unroll 32
    for (Integers& sum : sums) sum = splat<int32_t>(0);

#pragma GCC unroll 2
    for (int64_t line = 0; line < L::code_lines; ++line) {
      const float* codes = grids + (1 + line) * width;
#pragma GCC unroll 4
      for (int64_t panel = 0; panel < Panels; ++panel) __builtin_prefetch(codes + panel * panel_size + ahead, 0, 2);
#pragma GCC unroll 2
      for (int half = 0; half < 8 / D::bits; ++half) {
        std::array<Integers, vectors> weights;
#pragma GCC unroll 16
        for (int64_t v = 0; v < vectors; ++v) {
          weights[v] = as_integers(load(codes, v));
          if (half == 1) weights[v] = hn::ShiftRight<4>(weights[v]);
          if (D::bits == 4) weights[v] = hn::And(weights[v], splat<int32_t>(0x0F0F0F0F));
        }
#pragma GCC unroll 8
        for (int64_t r = 0; r < Rows; ++r) {
          int32_t four = 0;
          std::memcpy(&four, &left[r].codes[line * L::codes_per_word + 4 * half], sizeof four);
          const Integers inputs = hn::Set(Tag<int32_t>(), four);
#pragma GCC unroll 16
          for (int64_t v = 0; v < vectors; ++v) {
            sums[r * vectors + v] = D::step(sums[r * vectors + v], weights[v], inputs);
          }
        }
      }
    }

    // The sum of x w is left scale * scale * the codes' product + the sum of x * offset.
#pragma GCC unroll 16
    for (int64_t v = 0; v < vectors; ++v) {
      const Floats scale = Bf16::part(load(grids, v), 1);
      Floats offset = Bf16::part(load(grids, v), 0);
      if (D::bias != 0) offset = hn::MulAdd(scale, splat<float>(D::bias), offset);
#pragma GCC unroll 8
      for (int64_t r = 0; r < Rows; ++r) {
        float* total = totals + r * tile_panels * width + v * n;
        const Floats product = hn::ConvertTo(tag, D::total(sums[r * vectors + v])) * scale;
        const Floats shifted = hn::MulAdd(hn::Set(tag, left[r].sum), offset, hn::LoadU(tag, total));
        hn::StoreU(hn::MulAdd(hn::Set(tag, left[r].scale), product, shifted), tag, total);
      }
    }
  }
}

template <class D, int64_t Panels, size_t... Row>
constexpr auto by_rows(std::index_sequence<Row...>) {
  return std::array{&multiply_tile<D, Row + 1, Panels>...};
}

template <int Bits>
int64_t panel_size(int64_t k) {
  return divide_up(k, group_size) * Layout<Bits>::group_words;
}

template <int Bits>
void pack(Matrix<const float> b, int64_t k, int64_t n, float* panels) {
  for (int64_t column = 0; column < n; column += width) {
    for (int64_t at = 0; at < k; at += group_size) {
      encode_group<Bits>(b.from(at, column), k - at, std::min(width, n - column), panels);
      panels += Layout<Bits>::group_words;
    }
  }
}

template <int Bits>
void unpack(const float* panel, int64_t k, int64_t first, int64_t count, float* out) {
  for (int64_t at = 0; at < k; at += group_size) {
    const float* group = panel + at / group_size * Layout<Bits>::group_words + first;
    for (int64_t column = 0; column < count; ++column) {
      decode_group<Bits>(group + column, k - at, out + column * k + at);
    }
  }
}

/// a [m, k] -> [tiles, groups, tile rows]
HWY_NOINLINE void encode_left(Matrix<const float> a, int64_t m, int64_t k, LeftGroup* out) {
  const int64_t groups = divide_up(k, group_size);
  for (int64_t row = 0; row < m; ++row) {
    LeftGroup* first = out + row / tile_rows * groups * tile_rows + row % tile_rows;
    for (int64_t group = 0; group < groups; ++group) {
      first[group * tile_rows].encode({a.at(row, group * group_size), a.column_stride()}, k - group * group_size);
    }
  }
}

/// c = start + totals, for one tile.
HWY_INLINE void store_tile(const Product<float>& p, const float* totals) {
  for (int64_t r = 0; r < p.m; ++r) {
    const float* row = totals + r * tile_panels * width;
    const float* start = p.start.data ? p.start.data + r * p.start.leading : nullptr;
    each_block<float>(p.n, [=, c = p.c.data + r * p.c.leading](Block<float> block) REEL_INLINE {
      block.store(c, start ? block.load(row) + block.load(start) : block.load(row));
    });
  }
}

/// A block of the left factor stays in the second-level cache, while each panel in turn stays in the first.
template <class D>
void multiply(const Product<float>& p, const float* panels) {
  static constexpr auto wide_tiles = by_rows<D, tile_panels>(std::make_index_sequence<tile_rows>());
  static constexpr auto narrow_tiles = by_rows<D, 1>(std::make_index_sequence<tile_rows>());
  constexpr int64_t block_groups = 2000;  // about 140 KiB
  constexpr int64_t reading_ahead = 256;  // words, where one tile reads each line once
  const int64_t groups = divide_up(p.k, group_size);
  const int64_t size = panel_size<D::bits>(p.k);
  const int64_t tiles = divide_up(p.m, tile_rows);
  const int64_t blocks = divide_up(tiles, std::max<int64_t>(block_groups / groups / tile_rows, 1));
  const int64_t block_rows = divide_up(tiles, blocks) * tile_rows;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would set its elements
  const auto left = std::make_unique_for_overwrite<LeftGroup[]>(block_rows * groups);
  constexpr int64_t head_start = 1024;  // words that the memory can deliver while the first rows are encoded
  for (int64_t at = 0; at < head_start; at += width) __builtin_prefetch(panels + at, 0, 2);
  for (int64_t top = 0; top < p.m; top += block_rows) {
    const int64_t rows = std::min(block_rows, p.m - top);
    encode_left(p.a.from(top, 0), rows, p.k, left.get());
    for (int64_t column = 0; column < p.n;) {
      const bool is_wide = p.n - column >= tile_panels * width;
      const int64_t columns = std::min(is_wide ? tile_panels * width : width, p.n - column);
      for (int64_t row = 0; row < rows; row += tile_rows) {
        const int64_t height = std::min(tile_rows, rows - row);
        alignas(64) std::array<float, tile_rows * tile_panels * width> totals;
        for (size_t i = 0; i < totals.size(); i += lanes<float>) hn::StoreU(splat<float>(0), Tag<float>(), &totals[i]);
        const int64_t ahead = tiles == 1 ? reading_ahead : tile_panels * size;
        (is_wide ? wide_tiles : narrow_tiles)[height - 1](
            {&left[row * groups], panels + column / width * size, groups, size, ahead, totals.data()});
        store_tile(p.part(top + row, height, column, columns), totals.data());
      }
      column += columns;
    }
  }
}

template <class D>
constexpr PackedKernel<float> kernel_of{tile_rows,     width,       lanes<float>,   panel_size<D::bits>,
                                        pack<D::bits>, multiply<D>, unpack<D::bits>};

}  // namespace reel::kernels::HWY_NAMESPACE::quantized

namespace reel::kernels::HWY_NAMESPACE {

const PackedKernel<float>* kernel_in_bits(Precision precision) {
  using quantized::Dot;
  using quantized::kernel_of;
  const bool has_8 = precision == Precision::int8;
#if HWY_TARGET <= HWY_AVX3
  using quantized::NativeDot;
  if (__builtin_cpu_supports("avx512vnni")) return has_8 ? &kernel_of<NativeDot<8>> : &kernel_of<NativeDot<4>>;
#endif
  return has_8 ? &kernel_of<Dot<8>> : &kernel_of<Dot<4>>;
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(kernel_in_bits);
const PackedKernel<float>& quantized_kernel(Precision precision) { return *REEL_DISPATCH(kernel_in_bits)(precision); }

}  // namespace reel::kernels
#endif
