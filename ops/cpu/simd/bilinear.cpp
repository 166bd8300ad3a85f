#include <reel/core/creation.h>
#include <reel/ops/cpu/bilinear.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/bilinear.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/ops/cpu/simd/vector_math.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

constexpr int64_t points_at_once = 512;

/// For a vector of coordinates along one dimension: the pixel before each, its weight, and that of the next.
struct Neighbours {
  Vec<double> pixel;
  Vec<double> before, after;

  HWY_INLINE Neighbours(Vec<double> coordinate, int64_t framed_size, bool is_slope) {
    const Vec<double> last = splat<double>(static_cast<double>(framed_size - 2 * zero_border));
    // A NaN stays, and spoils the weights.
    const Vec<double> at = vec::at_most(vec::at_least(coordinate, splat<double>(-zero_border)), last);
    const Vec<double> whole = hn::Floor(hn::IfThenZeroElse(hn::IsNaN(at), at));
    pixel = whole + splat<double>(zero_border);
    after = is_slope ? splat<double>(1) : at - whole;
    before = is_slope ? splat<double>(-1) : splat<double>(1) - after;
  }
};

/// The four pixels around each of some points.
template <class T>
struct Corners {
  std::array<int64_t, points_at_once> positions;                                 ///< of the top left one
  std::array<T, points_at_once> top_left, top_right, bottom_left, bottom_right;  ///< the weights

  void find(const T* columns, const T* rows, int64_t count, int64_t height, int64_t width, Slopes slopes) {
    const Tag<int64_t> integers;
    const Vec<double> counter = splat<double>(0x1p52);  // its low bits count ones
    for (auto block : Blocks<double>(count)) {
      const Neighbours across(block.load(columns), width, slopes.across);
      const Neighbours down(block.load(rows), height, slopes.down);
      const Vec<double> position = hn::MulAdd(down.pixel, splat<double>(static_cast<double>(width)), across.pixel);
      hn::StoreU(hn::BitCast(integers, hn::Xor(position + counter, counter)), integers, &positions[block.at]);
      block.store(top_left.data(), down.before * across.before);
      block.store(top_right.data(), down.before * across.after);
      block.store(bottom_left.data(), down.after * across.before);
      block.store(bottom_right.data(), down.after * across.after);
    }
  }
};

/// Calls `visit(corners, count, where the plane starts, where its values start)` for some points at a time, in each
/// channel. A thread takes whole images.
template <class T, class Visit>
void each_sample(const Shape& shape, const Tensor& points, Slopes slopes, const Visit& visit) {
  const int64_t channels = shape[1];
  const int64_t height = shape[2];
  const int64_t width = shape[3];
  const int64_t count = points.size(2);
  parallel_for(shape[0], 4 * (channels + 2) * count, [&, all = points.data<T>()](int64_t begin, int64_t end) {
    Corners<T> corners;
    for (int64_t image = begin; image < end; ++image) {
      for (int64_t first = 0; first < count; first += points_at_once) {
        const int64_t size = std::min(points_at_once, count - first);
        const T* columns = all + 2 * image * count + first;
        corners.find(columns, columns + count, size, height, width, slopes);
        for (int64_t plane = image * channels; plane < (image + 1) * channels; ++plane) {
          visit(corners, size, plane * height * width, plane * count + first);
        }
      }
    }
  });
}

void read_points(const Tensor& images, const Tensor& points, Slopes slopes, const Tensor& values) {
  with_float(images.dtype(), [&]<class T>() {
    const int64_t width = images.size(3);
    const T* in = images.data<T>();
    T* out = writable<T>(values);
    each_sample<T>(images.shape(), points, slopes,
                   [=](const Corners<T>& c, int64_t count, int64_t plane, int64_t first) {
                     for (int64_t i = 0; i < count; ++i) {
                       const T* top = in + plane + c.positions[i];
                       const T* bottom = top + width;
                       const T upper = c.top_left[i] * top[0] + c.top_right[i] * top[1];
                       out[first + i] = upper + c.bottom_left[i] * bottom[0] + c.bottom_right[i] * bottom[1];
                     }
                   });
  });
}

void add_at_points(const Tensor& values, const Tensor& points, Slopes slopes, const Tensor& images) {
  with_float(images.dtype(), [&]<class T>() {
    const int64_t width = images.size(3);
    const T* in = values.data<T>();
    T* out = writable<T>(images);
    each_sample<T>(images.shape(), points, slopes,
                   [=](const Corners<T>& c, int64_t count, int64_t plane, int64_t first) {
                     for (int64_t i = 0; i < count; ++i) {
                       const T value = in[first + i];
                       T* top = out + plane + c.positions[i];
                       T* bottom = top + width;
                       top[0] += value * c.top_left[i];
                       top[1] += value * c.top_right[i];
                       bottom[0] += value * c.bottom_left[i];
                       bottom[1] += value * c.bottom_right[i];
                     }
                   });
  });
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(read_points);
Tensor sample_bilinear(const Tensor& images, const Tensor& points, Slopes slopes) {
  Tensor y = empty({images.size(0), images.size(1), points.size(2)}, images.type());
  REEL_DISPATCH(read_points)(dense(images), dense(points), slopes, y);
  return y;
}

HWY_EXPORT(add_at_points);
Tensor spread_bilinear(const Tensor& values, const Tensor& points, Slopes slopes, const Shape& shape) {
  Tensor images = zeros(shape, values.type());
  REEL_DISPATCH(add_at_points)(dense(values), dense(points), slopes, images);
  return images;
}

}  // namespace reel::kernels
#endif
