#include <reel/ops/cpu/winograd_transforms.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/winograd_transforms.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

/// Applies `map`, from a line of From values to one of To, along the rows of a square and then down its columns.
template <class T, int From, int To, class Map>
HWY_INLINE void map_square(const winograd::Cells& from, const winograd::Cells& to, int64_t channels, const Map& map) {
  each_overlapping_block<T>(channels, [&](Block<T> block) REEL_INLINE {
    std::array<std::array<Vec<T>, From>, To> columns;
#pragma GCC unroll 4
    for (int i = 0; i < From; ++i) {
      std::array<Vec<T>, From> row;
#pragma GCC unroll 4
      for (int j = 0; j < From; ++j) row[j] = block.load(reinterpret_cast<const T*>(from[i * From + j]));
      const std::array<Vec<T>, To> mapped = map(row);
#pragma GCC unroll 4
      for (int j = 0; j < To; ++j) columns[j][i] = mapped[j];
    }
#pragma GCC unroll 4
    for (int j = 0; j < To; ++j) {
      const std::array<Vec<T>, To> mapped = map(columns[j]);
#pragma GCC unroll 4
      for (int i = 0; i < To; ++i) block.store(reinterpret_cast<T*>(to[i * To + j]), mapped[i]);
    }
  });
}

template <class T>
void transform_as(winograd::Transform map, const winograd::Cells& from, const winograd::Cells& to, int64_t channels) {
  using winograd::Transform;
  using Two = std::array<Vec<T>, 2>;
  using Three = std::array<Vec<T>, 3>;
  using Four = std::array<Vec<T>, 4>;
  switch (map) {
    case Transform::input:
      return map_square<T, 4, 4>(from, to, channels, [](const Four& d) REEL_INLINE {
        return Four{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
      });
    case Transform::filter:
      return map_square<T, 3, 4>(from, to, channels, [](const Three& g) REEL_INLINE {
        const Vec<T> half = splat<T>(0.5);
        return Four{g[0], half * (g[0] + g[2] + g[1]), half * (g[0] + g[2] - g[1]), g[2]};
      });
    case Transform::output:
      return map_square<T, 4, 2>(from, to, channels, [](const Four& m) REEL_INLINE {
        return Two{m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
      });
    case Transform::output_gradient:
      return map_square<T, 2, 4>(from, to, channels, [](const Two& y) REEL_INLINE {
        return Four{y[0], y[0] + y[1], y[0] - y[1], hn::Neg(y[1])};
      });
    case Transform::filter_gradient:
      return map_square<T, 4, 3>(from, to, channels, [](const Four& u) REEL_INLINE {
        const Vec<T> half = splat<T>(0.5);
        return Three{u[0] + half * (u[1] + u[2]), half * (u[1] - u[2]), half * (u[1] + u[2]) + u[3]};
      });
  }
}

void transform_square(winograd::Transform map, DType dtype, const winograd::Cells& from, const winograd::Cells& to,
                      int64_t channels) {
  (dtype == DType::f32 ? transform_as<float> : transform_as<double>)(map, from, to, channels);
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(transform_square);
void winograd::transform(Transform map, DType dtype, const Cells& from, const Cells& to, int64_t channels) {
  REEL_DISPATCH(transform_square)(map, dtype, from, to, channels);
}

}  // namespace reel::kernels
#endif
