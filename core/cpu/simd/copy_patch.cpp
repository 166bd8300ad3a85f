#include <reel/core/cpu/tiles.h>

#include <cstring>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/core/cpu/simd/copy_patch.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// `row(from, to)` for each row.
template <class T, class Row>
HWY_INLINE void copy_each_row(const Patch from, const Patch to, int64_t rows, const Row& row) {
  for (int64_t r = 0; r < rows; ++r) row(from.row<T>(r), to.row<T>(r));
}

/// `from` is contiguous down its columns. A square that would hang over an edge moves back, and copies some again.
template <class T>
void copy_transposed(const Patch from, const Patch to, int64_t rows, int64_t columns) {
  constexpr int64_t n = lanes<T>;
  for (int64_t c = 0; c < columns; c += n) {
    const int64_t column = std::min(c, columns - n);
    for (int64_t r = 0; r < rows; r += n) {
      const int64_t row = std::min(r, rows - n);
      const T* in = from.row<T>(row) + column * from.column_stride;
      T* out = to.row<T>(row) + column;
      Square<T> square{};
#pragma GCC unroll 16
      for (int64_t i = 0; i < n; ++i) square[i] = hn::LoadU(Tag<T>(), in + i * from.column_stride);
      square = transposed<T>(square);
#pragma GCC unroll 16
      for (int64_t i = 0; i < n; ++i) hn::StoreU(square[i], Tag<T>(), out + i * to.row_stride);
    }
  }
}

/// Along the longer side, an element at a time.
template <class T>
void copy_elements(Patch from, Patch to, int64_t rows, int64_t columns) {
  if (rows > columns) {
    std::swap(rows, columns);
    std::swap(from.row_stride, from.column_stride);
    std::swap(to.row_stride, to.column_stride);
  }
  copy_each_row<T>(from, to, rows, [&](const T* in, T* out) {
#pragma GCC unroll 4
    for (int64_t c = 0; c < columns; ++c) out[c * to.column_stride] = in[c * from.column_stride];
  });
}

/// Contiguous rows of under twice `Piece` elements. Each goes in two pieces of a fixed size, which may overlap.
template <class T, int64_t Piece>
void copy_short_rows(const Patch from, const Patch to, int64_t rows, int64_t columns) {
  if constexpr (Piece > 2) {
    if (columns < Piece) return copy_short_rows<T, Piece / 2>(from, to, rows, columns);
  }
  copy_each_row<T>(from, to, rows, [last = columns - Piece](const T* in, T* out) {
    std::memcpy(out, in, Piece * sizeof(T));
    std::memcpy(out + last, in + last, Piece * sizeof(T));
  });
}

/// Rows of at least one vector, to a patch whose rows are contiguous. The last vector of each overlaps the one before.
template <class T, class Load>
HWY_INLINE void copy_by_vectors(const Patch from, const Patch to, int64_t rows, int64_t columns, const Load& load) {
  copy_each_row<T>(from, to, rows, [&](const T* in, T* out) {
    each_overlapping_block<T>(columns,
                              [&](Block<T> block) { hn::StoreU(load(in, block.at), Tag<T>(), out + block.at); });
  });
}

/// T only gives the size of an element: no arithmetic touches the bits.
template <class T>
void copy_as(const Patch from, const Patch to, int64_t rows, int64_t columns) {
  constexpr int64_t n = lanes<T>;
  const Tag<T> tag;
  if (to.column_stride != 1) return copy_elements<T>(from, to, rows, columns);
  if (columns < n) {
    const bool suits_pieces = from.column_stride == 1 && columns > 1;
    return suits_pieces ? copy_short_rows<T, n / 2>(from, to, rows, columns)
                        : copy_elements<T>(from, to, rows, columns);
  }
  if (from.column_stride == 1) {
    return copy_by_vectors<T>(from, to, rows, columns, [&](const T* in, int64_t c) { return hn::LoadU(tag, in + c); });
  }
  if (from.column_stride == 0) {
    return copy_by_vectors<T>(from, to, rows, columns, [&](const T* in, int64_t) { return hn::Set(tag, *in); });
  }
  if constexpr (sizeof(T) > 1) {
    const auto reversed = [&](const T* in, int64_t c) { return hn::Reverse(tag, hn::LoadU(tag, in - c - (n - 1))); };
    if (from.column_stride == -1) return copy_by_vectors<T>(from, to, rows, columns, reversed);
    if (from.row_stride == 1 && rows >= n) return copy_transposed<T>(from, to, rows, columns);
  }
  copy_elements<T>(from, to, rows, columns);
}

void copy_by_size(const Patch& from, const Patch& to, int64_t rows, int64_t columns, int64_t element_size) {
  if (element_size == 4) return copy_as<uint32_t>(from, to, rows, columns);
  if (element_size == 8) return copy_as<uint64_t>(from, to, rows, columns);
  copy_as<uint8_t>(from, to, rows, columns);
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(copy_by_size);
void copy_patch(const Patch& from, const Patch& to, int64_t rows, int64_t columns, int64_t element_size) {
  REEL_DISPATCH(copy_by_size)(from, to, rows, columns, element_size);
}

}  // namespace reel::kernels
#endif
