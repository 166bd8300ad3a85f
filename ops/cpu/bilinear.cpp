#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/ops/cpu/bilinear.h>

#include <algorithm>
#include <cmath>

namespace reel::kernels {
namespace {

constexpr int64_t points_at_once = 512;

/// For some coordinates along one dimension: the pixel before each, its weight, and that of the next.
template <class T>
struct Neighbours {
  std::array<int32_t, points_at_once> pixels;
  std::array<T, points_at_once> before, after;

  void find(const T* coordinates, int64_t count, int64_t framed_size, bool is_slope) {
    const auto last = static_cast<T>(framed_size - 2 * zero_border);
    for (int64_t i = 0; i < count; ++i) {
      const T at = std::min(std::max(coordinates[i], T{-zero_border}), last);  // a NaN stays, and spoils the weights
      const T number = std::isnan(at) ? 0 : at;
      const auto truncated = static_cast<int32_t>(number);
      const int32_t pixel = truncated - (static_cast<T>(truncated) > number ? 1 : 0);
      pixels[i] = pixel + static_cast<int32_t>(zero_border);
      after[i] = at - static_cast<T>(pixel);
      before[i] = 1 - after[i];
    }
    if (!is_slope) return;
    before.fill(-1);
    after.fill(1);
  }
};

/// The four pixels around a point, and their weights.
template <class T>
struct Corners {
  int64_t top, bottom;  ///< the positions of the left two
  T left, right, up, down;
};

/// Calls `visit(corners, position of the value)` for each channel of each point. A thread takes whole images.
template <class T, class Visit>
void each_sample(const Shape& shape, const Tensor& points, Slopes slopes, Visit visit) {
  const Tensor coordinates = dense(points);
  const int64_t channels = shape[1];
  const int64_t height = shape[2];
  const int64_t width = shape[3];
  const int64_t count = points.size(2);
  parallel_for(shape[0], 4 * (channels + 2) * count, [=, all = coordinates.data<T>()](int64_t begin, int64_t end) {
    Neighbours<T> across;
    Neighbours<T> down;
    for (int64_t image = begin; image < end; ++image) {
      for (int64_t first = 0; first < count; first += points_at_once) {
        const int64_t size = std::min(points_at_once, count - first);
        across.find(all + 2 * image * count + first, size, width, slopes.across);
        down.find(all + (2 * image + 1) * count + first, size, height, slopes.down);
        for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
          for (int64_t i = 0; i < size; ++i) {
            const int64_t top = (plane * height + down.pixels[i]) * width + across.pixels[i];
            visit(Corners<T>{top, top + width, across.before[i], across.after[i], down.before[i], down.after[i]},
                  plane * count + first + i);
          }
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
    const auto read = [in = pixels.data<T>(), out = writable<T>(y)](const Corners<T> c, int64_t value) {
      out[value] = c.up * (c.left * in[c.top] + c.right * in[c.top + 1]) +
                   c.down * (c.left * in[c.bottom] + c.right * in[c.bottom + 1]);
    };
    each_sample<T>(images.shape(), points, slopes, read);
  });
  return y;
}

Tensor spread_bilinear(const Tensor& values, const Tensor& points, Slopes slopes, const Shape& shape) {
  const Tensor amounts = dense(values);
  Tensor images = zeros(shape, values.type());
  with_float(images.dtype(), [&]<class T>() {
    const auto add = [in = amounts.data<T>(), out = writable<T>(images)](const Corners<T> c, int64_t value) {
      const T upper = c.up * in[value];
      const T lower = c.down * in[value];
      out[c.top] += upper * c.left;
      out[c.top + 1] += upper * c.right;
      out[c.bottom] += lower * c.left;
      out[c.bottom + 1] += lower * c.right;
    };
    each_sample<T>(shape, points, slopes, add);
  });
  return images;
}

}  // namespace reel::kernels
