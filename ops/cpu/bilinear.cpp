#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/bilinear.h>

#include <algorithm>
#include <cmath>

namespace reel::kernels {
namespace {

/// The two pixels around a coordinate, with their weights.
template <class T>
struct Neighbours {
  int64_t first;
  std::array<T, 2> weights;

  Neighbours(T at, int64_t size, bool is_slope) {
    const T near = std::max(T{-2}, std::min(at, static_cast<T>(size)));  // a NaN becomes -2
    first = static_cast<int64_t>(near + 2) - 2;
    if (static_cast<T>(first) > near) --first;  // the sum may have been rounded up
    const T past = near - static_cast<T>(first);
    weights = is_slope ? std::array<T, 2>{-1, 1} : std::array<T, 2>{1 - past, past};
  }
};

/// The four pixels around a point.
template <class T>
struct Corners {
  int64_t first;
  std::array<T, 4> weights;  ///< 0 outside the image
  bool are_all_used;         ///< otherwise a pixel of weight 0 must not be touched
  bool is_nan;

  Corners() = default;
  Corners(T column, T row, int64_t height, int64_t width, Slopes slopes) {
    Neighbours<T> across(column, width, slopes.across);
    Neighbours<T> down(row, height, slopes.down);
    for (int i = 0; i < 2; ++i) {
      if (static_cast<uint64_t>(across.first + i) >= static_cast<uint64_t>(width)) across.weights[i] = 0;
      if (static_cast<uint64_t>(down.first + i) >= static_cast<uint64_t>(height)) down.weights[i] = 0;
    }
    first = down.first * width + across.first;
    for (int i = 0; i < 4; ++i) weights[i] = down.weights[i / 2] * across.weights[i % 2];
    are_all_used = weights[0] * weights[3] != 0;
    is_nan = std::isnan(column) || std::isnan(row);
  }

  /// Calls `use(position, weight)` for each pixel that counts.
  template <class Use>
  void each(int64_t width, const Use& use) const {
    if (are_all_used) {
      for (int i = 0; i < 4; ++i) use(first + i / 2 * width + i % 2, weights[i]);
      return;
    }
    for (int i = 0; i < 4; ++i) {
      if (weights[i] != 0) use(first + i / 2 * width + i % 2, weights[i]);
    }
  }
};

/// Calls `visit(corners, position of the plane, position of the value)` for each channel of each point. A thread takes
/// whole images.
template <class T, class Visit>
void each_sample(const Shape& shape, const Tensor& points, Slopes slopes, const Visit& visit) {
  constexpr int64_t points_at_once = 256;
  const Tensor coordinates = dense(points);
  const int64_t channels = shape[1];
  const int64_t height = shape[2];
  const int64_t width = shape[3];
  const int64_t count = points.size(2);
  parallel_for(shape[0], 8 * (channels + 4) * count, [&](int64_t begin, int64_t end) {
    std::array<Corners<T>, points_at_once> corners;
    for (int64_t image = begin; image < end; ++image) {
      const T* columns = coordinates.data<T>() + 2 * image * count;
      for (int64_t first = 0; first < count; first += points_at_once) {
        const int64_t size = std::min(points_at_once, count - first);
        for (int64_t i = 0; i < size; ++i) {
          corners[i] = Corners<T>(columns[first + i], columns[count + first + i], height, width, slopes);
        }
        for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
          for (int64_t i = 0; i < size; ++i) visit(corners[i], plane * height * width, plane * count + first + i);
        }
      }
    }
  });
}

}  // namespace

Tensor sample_bilinear(const Tensor& images, const Tensor& points, Slopes slopes) {
  const Tensor pixels = dense(images);
  Tensor y = empty({images.size(0), images.size(1), points.size(2)}, images.type());
  with_float(y.dtype(), [&]<class T>() {
    const auto read = [in = pixels.data<T>(), out = writable<T>(y), width = images.size(3)](
                          const Corners<T>& corners, int64_t plane, int64_t value) {
      T sum = corners.is_nan ? NAN : 0;
      corners.each(width, [&](int64_t position, T weight) { sum += weight * in[plane + position]; });
      out[value] = sum;
    };
    each_sample<T>(images.shape(), points, slopes, read);
  });
  return y;
}

Tensor spread_bilinear(const Tensor& values, const Tensor& points, Slopes slopes, const Shape& shape) {
  const Tensor amounts = dense(values);
  Tensor images = zeros(shape, values.type());
  with_float(images.dtype(), [&]<class T>() {
    const auto add = [in = amounts.data<T>(), out = writable<T>(images), width = shape[3]](
                         const Corners<T>& corners, int64_t plane, int64_t value) {
      corners.each(width, [&, amount = in[value]](int64_t position, T weight) { out[plane + position] += weight * amount; });
    };
    each_sample<T>(shape, points, slopes, add);
  });
  return images;
}

}  // namespace reel::kernels
