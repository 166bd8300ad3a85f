#include <reel/ops/cpu/cells.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/cells.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// The two sums of `sum_cells`, lane by lane.
struct CellSums {
  Vec<double> sums, products;

  /// Lanes past the end of the row add 0, if the pivot is `padding` there.
  template <class T>
  HWY_INLINE void add(Block<double> block, const T* x, const T* g, int64_t at, Vec<double> pivot, double padding = 0) {
    const Vec<double> d = block.load(x + at, padding) - pivot;
    const Vec<double> u = g ? block.load(g + at) : d;
    sums = sums + u;
    products = hn::MulAdd(u, d, products);
  }
};

template <class T>
void sum_rows_as_cells(const Cells cells, const double* pivots, double* sums, double* products) {
  constexpr int64_t n = lanes<double>;
  const T* x = static_cast<const T*>(cells.x);
  const T* g = static_cast<const T*>(cells.g);
  for (int64_t row = 0; row < cells.rows; ++row) {
    const Vec<double> pivot = splat<double>(pivots[row]);
    const int64_t start = row * cells.stride;
    CellSums even{splat<double>(0), splat<double>(0)};  // two, so that no addition waits for the one before
    CellSums odd = even;
    int64_t at = 0;
    for (; at + 2 * n <= cells.columns; at += 2 * n) {
      even.add({at, n}, x, g, start, pivot);
      odd.add({at + n, n}, x, g, start, pivot);
    }
    for (auto block : Blocks<double>(cells.columns - at)) even.add(block, x, g, start + at, pivot, pivots[row]);
    sums[row] = sum_of_lanes<double>(even.sums + odd.sums);
    products[row] = sum_of_lanes<double>(even.products + odd.products);
  }
}

template <class T>
void sum_columns_as_cells(const Cells cells, const double* pivots, double* sums, double* products) {
  constexpr int64_t rows_at_once = 8;
  const T* x = static_cast<const T*>(cells.x);
  const T* g = static_cast<const T*>(cells.g);
  for (int64_t top = 0; top < cells.rows; top += rows_at_once) {
    const int64_t bottom = std::min(top + rows_at_once, cells.rows);
    for (auto block : Blocks<double>(cells.columns)) {
      const Vec<double> pivot = block.load(pivots);
      CellSums so_far{splat<double>(0), splat<double>(0)};
      if (top > 0) so_far = {block.load(sums), block.load(products)};
      for (int64_t row = top; row < bottom; ++row) so_far.add(block, x, g, row * cells.stride, pivot);
      block.store(sums, so_far.sums);
      block.store(products, so_far.products);
    }
  }
}

void sum_cells(const Cells& cells, const double* pivots, double* sums, double* products) {
  with_float(cells.dtype, [&]<class T>() {
    (cells.are_columns ? sum_columns_as_cells<T> : sum_rows_as_cells<T>)(cells, pivots, sums, products);
  });
}

/// One cell's coefficients in T. What the centre loses in rounding goes to `b`.
template <class T>
struct Scaling {
  T a, centre, b;

  HWY_INLINE Scaling(double exact_a, double exact_centre, double exact_b)
      : a(static_cast<T>(exact_a)),
        centre(static_cast<T>(exact_centre)),
        b(static_cast<T>(exact_b + exact_a * (centre - exact_centre))) {}
};

template <class T>
void scale_rows_as_cells(const Cells cells, const double* a, const double* centres, const double* b, T* y) {
  const T* x = static_cast<const T*>(cells.x);
  for (int64_t row = 0; row < cells.rows; ++row) {
    const int64_t at = row * cells.stride;
    const Scaling<T> cell(a[row], centres[row], b[row]);
    each_overlapping_block<T>(cells.columns, [=](Block<T> block) REEL_INLINE {
      block.store(y + at, hn::MulAdd(block.load(x + at) - splat<T>(cell.centre), splat<T>(cell.a), splat<T>(cell.b)));
    });
  }
}

template <class T>
void scale_columns_as_cells(const Cells cells, const double* a, const double* centres, const double* b, T* y) {
  const T* x = static_cast<const T*>(cells.x);
  std::array<T, Cells::most_column_cells> slopes;
  std::array<T, Cells::most_column_cells> origins;
  std::array<T, Cells::most_column_cells> shifts;
  for (int64_t column = 0; column < cells.columns; ++column) {
    const Scaling<T> cell(a[column], centres[column], b[column]);
    slopes[column] = cell.a;
    origins[column] = cell.centre;
    shifts[column] = cell.b;
  }
  for (int64_t at = 0; at < cells.rows * cells.stride; at += cells.stride) {
    each_block<T>(cells.columns, [&](Block<T> block) REEL_INLINE {
      const Vec<T> centred = block.load(x + at) - block.load(origins.data());
      block.store(y + at, hn::MulAdd(centred, block.load(slopes.data()), block.load(shifts.data())));
    });
  }
}

void scale_cells(const Cells& cells, const double* a, const double* centres, const double* b, void* y) {
  with_float(cells.dtype, [&]<class T>() {
    (cells.are_columns ? scale_columns_as_cells<T> : scale_rows_as_cells<T>)(cells, a, centres, b, static_cast<T*>(y));
  });
}

template <class T, bool AreColumns>
void combine_as(const Cells cells, const double* a, const double* b, const double* c, T* y) {
  const T* x = static_cast<const T*>(cells.x);
  const T* g = static_cast<const T*>(cells.g);
  for (int64_t row = 0; row < cells.rows; ++row) {
    const int64_t at = row * cells.stride;
    const Vec<double> row_a = splat<double>(AreColumns ? 0 : a[row]);
    const Vec<double> row_b = splat<double>(AreColumns ? 0 : b[row]);
    const Vec<double> row_c = splat<double>(AreColumns ? 0 : c[row]);
    for (auto block : Blocks<double>(cells.columns)) {
      Vec<double> sum =
          hn::MulAdd(block.load(x + at), AreColumns ? block.load(a) : row_a, AreColumns ? block.load(b) : row_b);
      sum = hn::MulAdd(block.load(g + at), AreColumns ? block.load(c) : row_c, sum);
      block.store(y + at, sum);
    }
  }
}

void combine_cells(const Cells& cells, const double* a, const double* b, const double* c, void* y) {
  with_float(cells.dtype, [&]<class T>() {
    (cells.are_columns ? combine_as<T, true> : combine_as<T, false>)(cells, a, b, c, static_cast<T*>(y));
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(sum_cells);
void sum_cells(const Cells& cells, const double* pivots, double* sums, double* products) {
  REEL_DISPATCH(sum_cells)(cells, pivots, sums, products);
}

HWY_EXPORT(scale_cells);
void scale_cells(const Cells& cells, const double* a, const double* centres, const double* b, void* y) {
  REEL_DISPATCH(scale_cells)(cells, a, centres, b, y);
}

HWY_EXPORT(combine_cells);
void combine_cells(const Cells& cells, const double* a, const double* b, const double* c, void* y) {
  REEL_DISPATCH(combine_cells)(cells, a, b, c, y);
}

}  // namespace reel::kernels
#endif
