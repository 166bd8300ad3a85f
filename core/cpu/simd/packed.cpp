#include <reel/core/cpu/packed.h>
#include <reel/core/internal/per_thread.h>
#include <reel/core/internal/precision.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/core/cpu/simd/packed.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd/packed_layout.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

// A tile's sums fill three quarters of the registers, of which AVX-512 and NEON have 32.
constexpr int64_t tile_rows = 6;
constexpr int64_t tile_vectors = HWY_TARGET <= HWY_AVX3 || HWY_TARGET == HWY_NEON ? 4 : 2;

// The product goes by blocks, of which one from each factor fits the second-level cache. That of a CPU with
// AVX2 alone is half as large.
constexpr int64_t block_words = 256;
constexpr int64_t block_rows = HWY_TARGET == HWY_AVX2 ? 96 : 264;
constexpr int64_t block_columns = 256;

constexpr int64_t shallow = 32;     // an inner size at which packing and blocking gain nothing
constexpr int64_t cache_line = 64;  // bytes

template <class T>
constexpr int64_t panel_columns = tile_vectors* lanes<T>;

/// c = start + a @ b, for as much of c as fits the registers. Each pointer is followed by its strides.
template <class T>
struct Tile {
  const T* a;
  int64_t a_row, a_word;
  const T* b;
  int64_t b_word;
  int64_t words;
  const T* start;
  int64_t start_row;
  T* c;
  int64_t c_row;
  const T* ahead;  ///< what to bring into the cache meanwhile, `ahead_word` further for each word
  int64_t ahead_word;
};

template <class F, int64_t Rows, int64_t Vectors>
void multiply_tile(const Tile<typename F::T>& tile) {
  using T = typename F::T;
  const Tag<T> tag;
  std::array<Vec<T>, Rows * Vectors> sums{};
#pragma GCC unroll 24
  for (int64_t i = 0; i < Rows * Vectors; ++i) {
    sums[i] = hn::Zero(tag);
    __builtin_prefetch(tile.c + i / Vectors * tile.c_row + i % Vectors * lanes<T>, 1, 2);
  }
  const T* a = tile.a;
  const T* b = tile.b;
  const T* ahead = tile.ahead;
  int64_t words = tile.words;
  do {
    __builtin_prefetch(ahead, 0, 2);
#pragma GCC unroll 4
    for (int part = 0; part < F::parts; ++part) {
      std::array<Vec<T>, Vectors> right{};
#pragma GCC unroll 4
      for (int64_t v = 0; v < Vectors; ++v) right[v] = F::part(hn::LoadU(tag, b + v * lanes<T>), part);
#pragma GCC unroll 6
      for (int64_t r = 0; r < Rows; ++r) {
        const Vec<T> left = F::part(hn::Set(tag, a[r * tile.a_row]), part);
#pragma GCC unroll 4
        for (int64_t v = 0; v < Vectors; ++v) sums[r * Vectors + v] = F::step(sums[r * Vectors + v], left, right[v]);
      }
    }
    a += tile.a_word;
    b += tile.b_word;
    ahead += tile.ahead_word;
    --words;
  } while (words > 0);

  const Tile<T> t = tile;  // the stores below could alias the original
#pragma GCC unroll 24
  for (int64_t i = 0; i < Rows * Vectors; ++i) {
    const int64_t r = i / Vectors;
    const int64_t column = i % Vectors * lanes<T>;
    hn::StoreU(sums[i] + hn::LoadU(tag, t.start + r * t.start_row + column), tag, t.c + r * t.c_row + column);
  }
}

template <class F, size_t... I>
constexpr auto tile_table(std::index_sequence<I...>) {
  return std::array{&multiply_tile<F, I / tile_vectors + 1, I % tile_vectors + 1>...};
}

/// A tile of any size up to the whole. One that ends within a vector works in a buffer.
template <class F, class T = typename F::T>
HWY_INLINE void multiply_tile(const Tile<T>& tile, int64_t rows, int64_t columns) {
  static constexpr auto table = tile_table<F>(std::make_index_sequence<tile_rows * tile_vectors>());
  const auto multiply = table[(rows - 1) * tile_vectors + (columns - 1) / lanes<T>];
  if (columns % lanes<T> == 0) return multiply(tile);
  std::array<T, tile_rows * panel_columns<T>> buffer;
  copy_strip<T>({tile.start, tile.start_row}, rows, columns, panel_columns<T>, buffer.data());
  Tile<T> buffered = tile;
  buffered.start = buffer.data();
  buffered.start_row = panel_columns<T>;
  buffered.c = buffer.data();
  buffered.c_row = panel_columns<T>;
  multiply(buffered);
  for (int64_t r = 0; r < rows; ++r) {
    for (auto block : Blocks<T>(columns)) {
      block.store(tile.c + r * tile.c_row, block.load(&buffer[r * panel_columns<T>]));
    }
  }
}

/// A thread's room for one block of each factor. Pages that no product reaches cost nothing.
template <class T>
struct Scratch {
  alignas(64) std::array<T, (block_rows + 32) * (block_words + 32)> left;
  alignas(64) std::array<T, block_columns * block_words> right;
  alignas(64) std::array<T, (2 * block_words + lanes<T>)*panel_columns<T>> unencoded;

  /// x [k, n] itself or, if it is transposed, a copy that is not.
  Matrix<const T> upright(Matrix<const T> x, int64_t k, int64_t n, int64_t width) {
    if (!x.transposed) return x;
    copy_strip(x, k, n, width, unencoded.data());
    return {unencoded.data(), width};
  }

  static Scratch& mine() { return detail::PerThread<Scratch>::get(); }
};

/// How many of k go in one block: the blocks are as equal as whole words allow.
template <class F>
int64_t block_depth(int64_t k) {
  const int64_t words = divide_up(k, F::depth);
  return F::depth * (words <= block_words ? words : divide_up(words, divide_up(words, block_words)));
}

/// A panel is one strip for each block along k.
template <class F>
int64_t panel_size(int64_t k) {
  const int64_t depth = block_depth<F>(k);
  return (k <= depth ? 1 : divide_up(k, depth)) * divide_up(depth, F::depth) * panel_columns<typename F::T>;
}

template <class F, class T = typename F::T>
void pack(Matrix<const T> b, int64_t k, int64_t n, T* panels) {
  constexpr int64_t width = panel_columns<T>;
  const int64_t depth = block_depth<F>(k);
  for (int64_t column = 0; column < n; column += width) {
    for (int64_t at = 0; at < k; at += depth) {
      const int64_t rows = std::min(depth, k - at);
      const int64_t columns = std::min(width, n - column);
      const Matrix<const T> strip = b.from(at, column);
      if constexpr (F::depth == 1) {
        copy_strip(strip, rows, columns, width, panels);
      } else {
        encode_columns<F>(Scratch<T>::mine().upright(strip, rows, columns, width), rows, columns, width, panels);
      }
      panels += divide_up(depth, F::depth) * width;
    }
  }
}

/// The strips of a panel follow each other with no gap.
template <class F, class T = typename F::T>
void unpack(const T* panel, int64_t k, int64_t first, int64_t count, T* out) {
  constexpr int64_t width = panel_columns<T>;
  T* turned = Scratch<T>::mine().unencoded.data();
  for (int64_t at = 0; at < k; at += F::depth * block_words) {
    const int64_t size = std::min(F::depth * block_words, k - at);
    const Matrix<const T> columns{panel + at / F::depth * width + first, width, true};
    const int64_t words_in_a_column = divide_up(size, F::depth);
    if (count == 1) {  // as for a row of an embedding
      for (int64_t i = 0; i < words_in_a_column; ++i) turned[i] = columns.data[i * width];
    } else {
      copy_strip(columns, count, words_in_a_column, block_words, turned);
    }
    for (int64_t column = 0; column < count; ++column) {
      const T* words = turned + column * block_words;
      T* row = out + column * k + at;
      if constexpr (F::depth == 1) {
        std::copy_n(words, size, row);
      } else {
        for (int64_t i = 0; i < size; ++i) {
          uint16_t half = 0;
          std::memcpy(&half, reinterpret_cast<const std::byte*>(words) + i * sizeof half, sizeof half);
          row[i] = std::bit_cast<float>(uint32_t{half} << 16);
        }
      }
    }
  }
}

/// A block of the left factor as words. Rows of the copy are an odd number of cache lines apart, to spread over the
/// cache.
template <class F, class T = typename F::T>
Matrix<const T> left_block(Matrix<const T> a, int64_t m, int64_t k) {
  constexpr int64_t nearest_far_stride = 65;  // from here on, a transposed factor misses the cache at each word
  const bool reads_well = !a.transposed || a.leading < nearest_far_stride || m <= tile_rows;
  if (F::depth == 1 && reads_well) return a;
  constexpr int64_t line = cache_line / sizeof(T);
  const auto padded = [](int64_t size) { return (divide_up(size, line) | 1) * line; };
  Scratch<T>& scratch = Scratch<T>::mine();
  T* copy = scratch.left.data();
  if constexpr (F::depth == 1) {
    copy_strip(a.flipped(), k, m, padded(m), copy);
    return {copy, padded(m), true};
  } else {
    if (a.transposed) {
      encode_columns<F>(a.flipped(), k, m, padded(m), copy);
      return {copy, padded(m), true};
    }
    const int64_t stride = padded(divide_up(k, F::depth));
    for (int64_t row = 0; row < m; ++row) encode_row<F>(a.at(row, 0), k, copy + row * stride);
    return {copy, stride};
  }
}

/// One block of the left factor against the strips of the right, which are `strip_stride` apart. Without any, the right
/// factor is read where it lies.
template <class F, class T = typename F::T>
void multiply_block(const Product<T>& p, const T* strips, int64_t strip_stride, const T* next_block) {
  constexpr int64_t width = panel_columns<T>;
  static constexpr std::array<T, width> zeros{};
  const Matrix<const T> left = left_block<F>(p.a, p.m, p.k);
  const int64_t words = divide_up(p.k, F::depth);
  const int64_t share = p.m <= tile_rows ? width : divide_up(width, divide_up(p.m, tile_rows));
  for (int64_t column = 0; column < p.n; column += width) {
    const T* b = strips ? strips + column / width * strip_stride : p.b.data + column;
    // The tiles of one strip share out the fetching of the next.
    const T* after_last = next_block ? next_block : b;
    const T* next = column + width < p.n ? b + strip_stride : after_last;
    for (int64_t row = 0; row < p.m; row += tile_rows) {
      const Tile<T> tile{.a = left.at(row, 0),
                         .a_row = left.row_stride(),
                         .a_word = left.column_stride(),
                         .b = b,
                         .b_word = strips ? width : p.b.leading,
                         .words = words,
                         .start = p.start.data ? p.start.at(row, column) : zeros.data(),
                         .start_row = p.start.data ? p.start.leading : 0,
                         .c = p.c.at(row, column),
                         .c_row = p.c.leading,
                         .ahead = next,
                         .ahead_word = share};
      multiply_tile<F>(tile, std::min(tile_rows, p.m - row), std::min(width, p.n - column));
      next += share * words;
    }
  }
}

/// Whether the tiles can and should read the right factor where it lies. Packing it pays only if many tiles read each
/// panel, and its rows do not already lie well: near each other, and an odd number of cache lines apart.
template <class F, class T = typename F::T>
bool reads_in_place(const Product<T>& p) {
  if (F::depth > 1 || p.b.transposed || p.n % lanes<T> != 0) return false;
  constexpr int64_t few_tiles = 4;
  constexpr int64_t near = 512;
  const bool lies_well = p.b.leading <= near && p.b.leading * sizeof(T) % (2 * cache_line) == cache_line;
  return p.m <= few_tiles * tile_rows || p.k <= shallow || lies_well;
}

/// One tile's rows read each word of the panels once, which goes fastest in the order that the words lie in. The sums
/// are those of the blocks in `multiply`.
template <class F, class T = typename F::T>
void multiply_few_rows(const Product<T>& p, const T* panels) {
  constexpr int64_t width = panel_columns<T>;
  constexpr int64_t reading_ahead = 512;  // words
  static constexpr std::array<T, width> zeros{};
  const int64_t depth = block_depth<F>(p.k);
  const int64_t size = panel_size<F>(p.k);
  for (int64_t column = 0; column < p.n; column += width) {
    Matrix<const T> start = p.start.data ? p.start.from(0, column) : Matrix<const T>{zeros.data(), 0};
    for (int64_t at = 0; at < p.k; at += depth) {
      const T* strip = panels + at * width;
      const Tile<T> tile{.a = p.a.at(0, at),
                         .a_row = p.a.row_stride(),
                         .a_word = p.a.column_stride(),
                         .b = strip,
                         .b_word = width,
                         .words = std::min(depth, p.k - at),
                         .start = start.data,
                         .start_row = start.leading,
                         .c = p.c.at(0, column),
                         .c_row = p.c.leading,
                         .ahead = strip + reading_ahead,
                         .ahead_word = width};
      multiply_tile<F>(tile, p.m, std::min(width, p.n - column));
      start = {tile.c, tile.c_row};
    }
    panels += size;
  }
}

template <class F, class T = typename F::T>
void multiply(const Product<T>& p, const T* panels) {
  if (F::depth == 1 && panels && p.m <= tile_rows && p.k > block_words) return multiply_few_rows<F>(p, panels);
  const int64_t depth = block_depth<F>(p.k);
  const int64_t strip_size = divide_up(depth, F::depth) * panel_columns<T>;
  const bool in_place = reads_in_place<F>(p);
  const int64_t columns = panels || in_place ? p.n : block_columns;
  for (int64_t column = 0; column < p.n; column += columns) {
    for (int64_t at = 0; at < p.k; at += depth) {
      // One block along k. Each after the first adds to the result so far.
      Product<T> slab = p.part(0, p.m, column, std::min(columns, p.n - column));
      slab.k = std::min(depth, p.k - at);
      slab.a = slab.a.from(0, at);
      if (!panels) slab.b = slab.b.from(at, 0);
      if (at > 0) slab.start = {slab.c.data, slab.c.leading};

      // Find its strips of the right factor among the panels, or pack them now.
      const T* strips = nullptr;
      const T* next_block = nullptr;
      int64_t strip_stride = 0;
      if (panels) {
        strips = panels + at / depth * strip_size;
        strip_stride = panel_size<F>(p.k);
        if (at + depth < p.k) next_block = strips + strip_size;
      } else if (!in_place) {
        T* room = Scratch<T>::mine().right.data();
        pack<F>(slab.b, slab.k, slab.n, room);
        strips = room;
        strip_stride = panel_size<F>(slab.k);
      }

      // A shallow product's time goes to writing its result, which is quickest along the rows.
      const int64_t even_height =
          p.m <= block_rows ? p.m : divide_up(divide_up(p.m, tile_rows), divide_up(p.m, block_rows)) * tile_rows;
      const int64_t height = F::depth == 1 && p.k <= shallow && p.n >= block_columns ? tile_rows : even_height;
      for (int64_t row = 0; row < p.m; row += height) {
        multiply_block<F>(slab.part(row, std::min(height, p.m - row), 0, slab.n), strips, strip_stride, next_block);
      }
    }
  }
}

template <class F, class T = typename F::T>
constexpr PackedKernel<T> kernel_of{tile_rows, panel_columns<T>, lanes<T>, panel_size<F>,
                                    pack<F>,   multiply<F>,      unpack<F>};

const PackedKernel<double>* f64_kernel() { return &kernel_of<Real<double>>; }

const PackedKernel<float>* f32_kernel(Precision precision) {
  if (precision == Precision::f32) return &kernel_of<Real<float>>;
#if HWY_TARGET <= HWY_AVX3
  if (__builtin_cpu_supports("avx512bf16")) return &kernel_of<NativeBf16>;
#endif
  return &kernel_of<Bf16>;
}

/// Intel's CPUs with these instructions are reported to run them slower than f32.
bool has_fast_bf16() {
#if HWY_TARGET <= HWY_AVX3
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(f32_kernel);
template <>
const PackedKernel<float>& packed_kernel(Precision precision) {
  return is_quantized(precision) ? quantized_kernel(precision) : *REEL_DISPATCH(f32_kernel)(precision);
}

HWY_EXPORT(f64_kernel);
template <>
const PackedKernel<double>& packed_kernel(Precision) {
  return *REEL_DISPATCH(f64_kernel)();
}

HWY_EXPORT(has_fast_bf16);
bool is_bf16_faster() { return REEL_DISPATCH(has_fast_bf16)(); }

}  // namespace reel::kernels
#endif
