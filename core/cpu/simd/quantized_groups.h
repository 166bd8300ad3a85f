// int8 and int4: how 64 neighbours along the inner dimension, a group, become codes and back. Files hold these panels
// as they are, so the layout may never change. docs/architecture.md describes it.
#if defined(REEL_CORE_CPU_SIMD_QUANTIZED_GROUPS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REEL_CORE_CPU_SIMD_QUANTIZED_GROUPS_H
#undef REEL_CORE_CPU_SIMD_QUANTIZED_GROUPS_H
#else
#define REEL_CORE_CPU_SIMD_QUANTIZED_GROUPS_H
#endif

#include <reel/core/cpu/simd/packed_layout.h>

#include <bit>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE::quantized {

constexpr int64_t group_size = 64;
constexpr int64_t width = 16;  // columns of a panel, and so 32-bit words of a line

using Group = std::array<float, group_size>;

/// A group takes one line for its scales and offsets, and then lines of codes.
template <int Bits>
struct Layout {
  static constexpr int64_t codes_per_word = 32 / Bits;
  static constexpr int64_t code_lines = group_size / codes_per_word;
  static constexpr int64_t group_words = (1 + code_lines) * width;
  static constexpr int greatest_code = (1 << Bits) - 1;

  /// Of a word's code i. In int4, the first four are the low halves of its bytes.
  static constexpr int shift_of(int i) { return 8 * (i % 4) + 4 * (i / 4); }
};

/// Each is 1/8 or -1/8. Without the signs, a group of like numbers would rotate into one outlier.
alignas(64) inline constexpr Group signs = [] {
  constexpr uint64_t negative = 0x9e3779b97f4a7c15;
  Group all{};
  for (int i = 0; i < group_size; ++i) all[i] = negative >> i & 1 ? -0.125F : 0.125F;
  return all;
}();

using Vectors = std::array<Floats, group_size / lanes<float>>;

/// Each lane changes places with the one whose number differs in the bit `Distance`.
template <int64_t Distance, class V>
HWY_INLINE V partners(V v) {
  if constexpr (Distance == 1) {
    return Shuffle2301(v);
  } else if constexpr (Distance == 2) {
    return Shuffle1032(v);
  } else if constexpr (Distance == 4) {
    return SwapAdjacentBlocks(v);
  } else {
    return ConcatLowerUpper(hn::DFromV<V>(), v, v);
  }
}

/// The Walsh-Hadamard transform, from the butterflies between elements `Distance` apart on.
template <int64_t Distance = 1>
HWY_INLINE void mix(Vectors& x) {
  constexpr int64_t n = lanes<float>;
  if constexpr (Distance < n) {
    const Tag<int32_t> integers;
    const Integers lane = hn::Iota(integers, 0);
    const Integers distance = hn::Set(integers, Distance);
    const Floats sign =
        hn::ConvertTo(Tag<float>(), hn::And(lane, distance)) * splat<float>(-2.0 / Distance) + splat<float>(1);
#pragma GCC unroll 16
    for (Floats& v : x) v = hn::MulAdd(v, sign, partners<Distance>(v));
  } else {
#pragma GCC unroll 16
    for (size_t i = 0; i < x.size(); ++i) {
      if (i & (Distance / n)) continue;
      const Floats first = x[i];
      x[i] = first + x[i + Distance / n];
      x[i + Distance / n] = first - x[i + Distance / n];
    }
  }
  if constexpr (2 * Distance < group_size) mix<2 * Distance>(x);
}

/// Both factors are rotated alike, which leaves their product as it is, and spreads an outlier over its whole group.
/// Elements past `count` are zeros.
HWY_INLINE Vectors rotated(Strided<const float> x, int64_t count) {
  Group padded;
  const float* first = x.data;
  if (count < group_size || x.stride != 1) {
    for (int64_t i = 0; i < group_size; ++i) padded[i] = i < count ? x[i] : 0;
    first = padded.data();
  }
  Vectors vectors;
#pragma GCC unroll 16
  for (size_t i = 0; i < vectors.size(); ++i) {
    vectors[i] = hn::LoadU(Tag<float>(), first + i * lanes<float>) * hn::LoadU(Tag<float>(), &signs[i * lanes<float>]);
  }
  mix(vectors);
  return vectors;
}

HWY_INLINE void store_bytes(const std::array<Integers, group_size / lanes<float>>& x, int8_t* out) {
#if HWY_TARGET == HWY_AVX2
  // Four vectors at a time cross the halves of a register once, where Highway would do so for each.
  for (size_t i = 0; i < x.size(); i += 4) {
    const __m256i mixed =
        _mm256_packs_epi16(_mm256_packs_epi32(x[i].raw, x[i + 1].raw), _mm256_packs_epi32(x[i + 2].raw, x[i + 3].raw));
    const Vec<int8_t> bytes{_mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
    hn::StoreU(bytes, Tag<int8_t>(), out + i * lanes<float>);
  }
#else
  const hn::Rebind<int8_t, Tag<float>> bytes;
#pragma GCC unroll 16
  for (size_t i = 0; i < x.size(); ++i) hn::StoreU(hn::DemoteTo(bytes, x[i]), bytes, out + i * lanes<float>);
#endif
}

/// A group of the left factor: x = scale * code. With codes of 7 bits, x86's sums of two products cannot saturate.
struct LeftGroup {
  static constexpr float greatest_code = 63;

  std::array<int8_t, group_size> codes;
  float scale;  ///< NaN, unless the group is finite
  float sum;    ///< of the rounded elements

  HWY_INLINE void encode(Strided<const float> x, int64_t count) {
    const Vectors vectors = rotated(x, count);
    Floats greatest = splat<float>(1e-30);
#pragma GCC unroll 16
    for (const Floats v : vectors) greatest = hn::Max(greatest, hn::Abs(v));
    greatest = hn::MaxOfLanes(Tag<float>(), greatest);
    const Floats factor = splat<float>(greatest_code) / greatest;
    std::array<Integers, group_size / lanes<float>> whole;
    Integers total = splat<int32_t>(0);
#pragma GCC unroll 16
    for (size_t i = 0; i < vectors.size(); ++i) {
      whole[i] = hn::NearestInt(vectors[i] * factor);
      total = total + whole[i];
    }
    store_bytes(whole, codes.data());
    // The rotation has brought a NaN or an infinity to every element, the first included.
    scale = hn::GetLane(greatest) / greatest_code + 0 * hn::GetLane(vectors[0]);
    sum = scale * static_cast<float>(sum_of_lanes<int32_t>(total));
  }
};

/// For a vector of columns of the right factor: x = scale * code + offset.
template <int Bits>
struct Grid {
  Floats scale, offset;

  /// Finds the grid for x [group size, width].
  static HWY_INLINE Grid fitted_to(const float* x) {
    Floats least = splat<float>(0);
    Floats greatest = least;
    for (int64_t i = 0; i < group_size; ++i) {
      least = hn::Min(least, row(x, i));
      greatest = hn::Max(greatest, row(x, i));
    }
    if constexpr (Bits == 8) {
      const Floats offset = to_bf16(least, away_from_zero);
      return {to_bf16((greatest - offset) / splat<float>(Layout<Bits>::greatest_code), away_from_zero), offset};
    } else {
      const Grid best = searched(x, least, greatest);
      return {to_bf16(best.scale, to_nearest), to_bf16(best.offset, to_nearest)};
    }
  }

  static HWY_INLINE Floats row(const float* x, int64_t i) { return hn::LoadU(Tag<float>(), x + i * width); }

  HWY_INLINE Floats code_of(Floats x) const {
    const Floats inverse = splat<float>(1) / hn::Max(scale, splat<float>(1e-37));
    const Floats code = hn::Round((x - offset) * inverse);
    return hn::Min(hn::Max(code, splat<float>(0)), splat<float>(Layout<Bits>::greatest_code));
  }

 private:
  static constexpr uint32_t to_nearest = 0x8000;
  static constexpr uint32_t away_from_zero = 0xFFFF;

  static HWY_INLINE Floats to_bf16(Floats x, uint32_t rounding) {
    const Tag<uint32_t> words;
    return as_floats(hn::And(hn::BitCast(words, x) + hn::Set(words, rounding), hn::Set(words, 0xFFFF0000)));
  }

  /// Takes the codes that this grid gives, and moves to the grid that fits them best. Returns how much of the variance
  /// of x that one explains.
  HWY_INLINE Floats refit(const float* x) {
    Floats sum = splat<float>(0);
    Floats codes = sum;
    Floats squares = sum;
    Floats products = sum;
    for (int64_t i = 0; i < group_size; ++i) {
      const Floats code = code_of(row(x, i));
      sum = sum + row(x, i);
      codes = codes + code;
      squares = hn::MulAdd(code, code, squares);
      products = hn::MulAdd(code, row(x, i), products);
    }
    const Floats mean_code = codes * splat<float>(1.0 / group_size);
    const Floats covariance = products - mean_code * sum;
    scale = covariance / hn::Max(squares - mean_code * codes, splat<float>(0.5));
    offset = sum * splat<float>(1.0 / group_size) - scale * mean_code;
    return scale * covariance;
  }

  /// With so few codes, it pays to clip the extremes. This tries some amounts at each end.
  static HWY_INLINE Grid searched(const float* x, Floats least, Floats greatest) {
    constexpr std::array clips{-0.1, 0.35, 0.8};  // in steps of the grid
    constexpr int final_refits = 2;
    const Floats step = (greatest - least) / splat<float>(Layout<Bits>::greatest_code);
    Grid best{step, least};
    Floats most_explained = splat<float>(0);
    for (const double below : clips) {
      for (const double above : clips) {
        Grid trial{step * splat<float>(1 - (below + above) / Layout<Bits>::greatest_code),
                   least + step * splat<float>(below)};
        const Floats explained = trial.refit(x);
        const auto is_better = explained > most_explained;
        best = {hn::IfThenElse(is_better, trial.scale, best.scale),
                hn::IfThenElse(is_better, trial.offset, best.offset)};
        most_explained = hn::Max(most_explained, explained);
      }
    }
    for (int i = 0; i < final_refits; ++i) best.refit(x);
    return best;
  }
};

/// One group of a panel, from b [count, columns]. What lies past those is zeros.
template <int Bits>
void encode_group(Matrix<const float> b, int64_t count, int64_t columns, float* out) {
  using L = Layout<Bits>;
  const Tag<float> tag;
  std::array<Group, width> by_column{};
  for (int64_t column = 0; column < columns; ++column) {
    const Vectors vectors = rotated({b.at(0, column), b.row_stride()}, count);
    for (size_t i = 0; i < vectors.size(); ++i) hn::StoreU(vectors[i], tag, &by_column[column][i * lanes<float>]);
  }
  std::array<float, group_size * width> by_row;
  copy_strip<float>({by_column[0].data(), group_size, true}, group_size, width, width, by_row.data());

  const Tag<uint32_t> words;
  for (int64_t column = 0; column < width; column += lanes<float>) {
    const float* x = &by_row[column];
    const auto grid = Grid<Bits>::fitted_to(x);
    const auto pair = hn::Or(hn::BitCast(words, grid.scale), hn::ShiftRight<16>(hn::BitCast(words, grid.offset)));
    const auto is_spoilt = hn::IsNaN(splat<float>(0) * hn::LoadU(tag, x));
    hn::StoreU(hn::IfThenElse(is_spoilt, hn::NaN(tag), as_floats(pair)), tag, out + column);
    for (int64_t line = 0; line < L::code_lines; ++line) {
      auto word = hn::Zero(words);
      for (int i = 0; i < L::codes_per_word; ++i) {
        const Integers code = hn::NearestInt(grid.code_of(grid.row(x, line * L::codes_per_word + i)));
        word = hn::Or(word, hn::ShiftLeftSame(hn::BitCast(words, code), L::shift_of(i)));
      }
      hn::StoreU(as_floats(word), tag, out + (1 + line) * width + column);
    }
  }
}

/// The first `count` elements of the column whose scale and offset are at `column`.
template <int Bits>
HWY_INLINE void decode_group(const float* column, int64_t count, float* out) {
  using L = Layout<Bits>;
  std::array<uint32_t, group_size / 4> bytes;
  for (int64_t i = 0; i < std::ssize(bytes); ++i) {
    const auto word = std::bit_cast<uint32_t>(column[(1 + 4 * i / L::codes_per_word) * width]);
    bytes[i] = Bits == 8 ? word : word >> (i % 2 * 4) & 0x0F0F0F0F;
  }
  const auto pair = std::bit_cast<uint32_t>(column[0]);
  const Floats scale = splat<float>(std::bit_cast<float>(pair & 0xFFFF0000));
  const Floats offset = splat<float>(std::bit_cast<float>(pair << 16));
  const hn::Rebind<uint8_t, Tag<float>> narrow;
  Vectors vectors;
#pragma GCC unroll 16
  for (size_t i = 0; i < vectors.size(); ++i) {
    const auto codes = hn::LoadU(narrow, reinterpret_cast<const uint8_t*>(bytes.data()) + i * lanes<float>);
    vectors[i] = hn::MulAdd(hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), codes)), scale, offset);
  }
  mix(vectors);
  Group whole;
  float* to = count < group_size ? whole.data() : out;
#pragma GCC unroll 16
  for (size_t i = 0; i < vectors.size(); ++i) {
    hn::StoreU(vectors[i] * hn::LoadU(Tag<float>(), &signs[i * lanes<float>]), Tag<float>(), to + i * lanes<float>);
  }
  if (count < group_size) std::copy_n(to, count, out);
}

}  // namespace reel::kernels::HWY_NAMESPACE::quantized
HWY_AFTER_NAMESPACE();

#endif
