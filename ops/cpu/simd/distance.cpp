#include <reel/core/creation.h>
#include <reel/ops/cpu/distance.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/distance.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// From `rows` rows of `a` to the points of a panel [size, panel_points], of which `columns` are wanted.
template <class T>
void distances_of_panel(const T* a, int64_t rows, const T* panel, int64_t size, int64_t columns, T* out,
                        int64_t stride) {
  constexpr int64_t height = 4;
  constexpr int64_t vectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
  constexpr int64_t n = lanes<T>;
  for (int64_t top = 0; top < rows; top += height) {
    for (int64_t left = 0; left < columns; left += vectors * n) {
      std::array<const T*, height> row{};  // past the last row, they repeat it
      std::array<Vec<T>, height * vectors> sums{};
      for (int64_t r = 0; r < height; ++r) row[r] = a + std::min(top + r, rows - 1) * size;
#pragma GCC unroll 16
      for (Vec<T>& sum : sums) sum = splat<T>(0);
      for (int64_t k = 0; k < size; ++k) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < height * vectors; ++i) {
          const Vec<T> points = hn::LoadU(Tag<T>(), panel + k * panel_points + left + i % vectors * n);
          const Vec<T> difference = hn::Set(Tag<T>(), row[i / vectors][k]) - points;
          sums[i] = hn::MulAdd(difference, difference, sums[i]);
        }
      }
#pragma GCC unroll 16
      for (int64_t i = 0; i < height * vectors; ++i) {
        const int64_t column = left + i % vectors * n;
        if (top + i / vectors >= rows || column >= columns) continue;
        Block<T>{column, columns - column}.store(out + (top + i / vectors) * stride, hn::Sqrt(sums[i]));
      }
    }
  }
}

void distances_to_panel(DType dtype, const void* a, int64_t rows, const void* panel, int64_t size, int64_t columns,
                        void* out, int64_t stride) {
  with_float(dtype, [&]<class T>() {
    distances_of_panel(static_cast<const T*>(a), rows, static_cast<const T*>(panel), size, columns,
                       static_cast<T*>(out), stride);
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(distances_to_panel);

Tensor euclidean_distances(const Tensor& a, const Tensor& b) {
  const Tensor rows = dense(a);
  const int64_t n = a.size(1);
  const int64_t m = b.size(1);
  const int64_t size = a.size(2);
  const int64_t panels = (m + panel_points - 1) / panel_points;
  const int64_t bytes = element_size(a.dtype());
  Tensor y = empty({a.size(0), n, m}, a.type());
  std::byte* out = detail::Access::mutable_bytes(y);
  parallel_for(a.size(0) * panels, n * (size + 8) * panel_points / 8, [&](int64_t begin, int64_t end) {
    const Tensor panel = zeros({size, panel_points}, a.type());
    std::byte* points = detail::Access::mutable_bytes(panel);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t matrix = i / panels;
      const int64_t left = i % panels * panel_points;
      const int64_t columns = std::min(panel_points, m - left);
      const std::byte* first = detail::Access::bytes(b) + (matrix * b.strides()[0] + left * b.strides()[1]) * bytes;
      copy_patch(Patch::of(first, b.strides()[2], b.strides()[1]), {points, panel_points, 1}, size, columns, bytes);
      REEL_DISPATCH(distances_to_panel)
      (a.dtype(), detail::Access::bytes(rows) + matrix * n * size * bytes, n, points, size, columns,
       out + (matrix * n * m + left) * bytes, m);
    }
  });
  return y;
}

}  // namespace reel::kernels
#endif
