// The ops of pooling.h that take the size of their result. Each is a sparse linear map along each dimension in turn.
#include <reel/core/internal/op_call.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/resampled.h>
#include <reel/ops/internal/sliding.h>
#include <reel/ops/pooling.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace reel {
namespace {

using kernels::Resampling;

/// Makes the map from `size` positions to `count`.
using MakeResampling = std::function<Resampling(int64_t size, int64_t count)>;

Resampling averaging(int64_t size, int64_t count) {
  Resampling map{size};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = i * size / count;
    const int64_t end = ((i + 1) * size + count - 1) / count;
    for (int64_t k = start; k < end; ++k) map.terms.push_back({k, 1 / static_cast<double>(end - start)});
    map.ends.push_back(std::ssize(map.terms));
  }
  return map;
}

/// The weight of a source at some distance, by Keys's cubic (1981) with PyTorch's parameter.
double cubic_weight(double distance) {
  constexpr double a = -0.75;
  const double d = std::abs(distance);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

Resampling interpolating(int64_t size, int64_t count, Interpolation mode, bool align_corners) {
  Resampling map{size};
  const auto add = [&](int64_t source, double weight) {
    if (weight != 0) map.terms.push_back({std::clamp<int64_t>(source, 0, size - 1), weight});
  };
  for (int64_t i = 0; i < count; ++i) {
    // Where the result lies among the sources.
    const double at = align_corners ? static_cast<double>(i * (size - 1)) / std::max(count - 1.0, 1.0)
                                    : (i + 0.5) * static_cast<double>(size) / static_cast<double>(count) - 0.5;
    const auto before = static_cast<int64_t>(std::floor(at));
    const double past = at - static_cast<double>(before);
    if (mode == Interpolation::nearest) {
      add(i * size / count, 1);
    } else if (mode == Interpolation::linear) {
      add(before, 1 - past);
      add(before + 1, past);
    } else {
      for (int k = -1; k <= 2; ++k) add(before + k, cubic_weight(k - past));
    }
    map.ends.push_back(std::ssize(map.terms));
  }
  return map;
}

Tensor resized_to(const char* op, int64_t rank, const Tensor& x, const Sizes& output, const MakeResampling& make) {
  check_floats(op, {x});
  Tensor y = as_images(op, "the input", x, rank);
  const Shape sizes = per_axis(op, "the output's size", output, rank, 1);
  if (y.size(2) == 0 || y.size(3) == 0) throw Error("{}: shape {} has no position", op, x.shape());
  if (sizes[0] == y.size(2) && sizes[1] == y.size(3)) return clone(x);

  // The width costs more, so it goes while there are fewer rows.
  for (const int64_t dim : sizes[0] > y.size(2) ? Shape{3, 2} : Shape{2, 3}) {
    if (sizes[dim - 2] == y.size(dim)) continue;
    y = resampled(op, y, dim, make(y.size(dim), sizes[dim - 2]));
  }
  return from_images(y, rank);
}

Tensor adaptive_avg_pool(const char* op, int64_t rank, const Tensor& x, const Sizes& output) {
  const OpCall call(x);
  check_floats(op, {x});
  const bool is_global = per_axis(op, "the output's size", output, rank, 1) == Shape{1, 1} && x.numel() > 0;
  if (is_global) return from_images(mean(as_images(op, "the input", x, rank), {2, 3}, true), rank);
  return resized_to(op, rank, x, output, averaging);
}

}  // namespace

Tensor adaptive_avg_pool1d(const Tensor& x, const Sizes& output) {
  return adaptive_avg_pool("adaptive_avg_pool1d", 1, x, output);
}

Tensor adaptive_avg_pool2d(const Tensor& x, const Sizes& output) {
  return adaptive_avg_pool("adaptive_avg_pool2d", 2, x, output);
}

Tensor interpolate(const Tensor& x, const Sizes& output, Interpolation mode, const InterpolateOptions& options) {
  const OpCall call(x);
  if (options.align_corners && mode == Interpolation::nearest) {
    throw Error("interpolate: align_corners is for linear and cubic interpolation");
  }
  return resized_to("interpolate", x.dim() == 3 ? 1 : 2, x, output, [&](int64_t size, int64_t count) {
    return interpolating(size, count, mode, options.align_corners);
  });
}

}  // namespace reel
