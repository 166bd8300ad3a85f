#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/bilinear.h>
#include <reel/ops/image.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/sliding.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

namespace reel {
namespace {

using kernels::Slopes;

/// [kernel, output]: the position in the padded input under each tap of each window
Tensor tap_positions(const kernels::Axis& axis) {
  return unsqueeze(arange(axis.kernel) * axis.dilation, 1) + arange(axis.output) * axis.stride;
}

Tensor sampled(const Tensor& images, const Tensor& points, Slopes slopes);

/// The gradient for the points of the sum of `values` times the samples. A slope is constant along its own dimension.
Tensor points_gradient(const Tensor& images, const Tensor& values, const Tensor& points, Slopes slopes) {
  const auto along = [&](bool is_taken, Slopes more) {
    return is_taken ? 0 * select(points, 1, 0) : sum(values * sampled(images, points, more), 1);
  };
  return stack({along(slopes.across, {true, slopes.down}), along(slopes.down, {slopes.across, true})}, 1);
}

Tensor spread_out(const Tensor& values, const Tensor& points, Slopes slopes, const Shape& shape) {
  const Tensor images = kernels::spread_bilinear(values, points, slopes, shape);
  return record("grid_sample", {values, points}, images, saving(values, points),
                [slopes](Backward& b, const Tensor& values, const Tensor& points) {
                  if (b.needs(0)) b.add(0, sampled(b.grad(), points, slopes));
                  if (b.needs(1)) b.add(1, points_gradient(b.grad(), values, points, slopes));
                });
}

Tensor sampled(const Tensor& images, const Tensor& points, Slopes slopes) {
  const Profiled profiled("grid_sample");
  return record("grid_sample", {images, points}, kernels::sample_bilinear(images, points, slopes),
                saving(images, points), [slopes](Backward& b, const Tensor& images, const Tensor& points) {
                  if (b.needs(0)) b.add(0, spread_out(b.grad(), points, slopes, images.shape()));
                  if (b.needs(1)) b.add(1, points_gradient(images, b.grad(), points, slopes));
                });
}

/// From the grid's units to pixels, with the points outside moved in as the padding asks. sizes [2, 1]
Tensor in_pixels(Tensor points, const Tensor& sizes, const GridSampleOptions& options) {
  if (options.padding == Padding::reflect) points = 1 - abs(remainder(points + 1, 4) - 2);
  const Tensor last = sizes - 1;
  points = points * ((options.align_corners ? last : sizes) / 2) + last / 2;
  if (options.padding == Padding::constant) return points;
  return where(points <= 0, 0, where(points >= last, last, points));  // as in PyTorch, the edge has no gradient
}

/// `framed` has a border of zeros, which is where a point outside the image ends up, or one that is NaN.
Tensor nearest_pixels(const Tensor& framed, const Tensor& points) {
  const Tensor pixels = round(where(isnan(points), -1, detach(points)));
  const auto along = [&](int64_t coordinate, int64_t size) {
    return cast(clamp(select(pixels, 1, coordinate) + kernels::zero_border, 0, size - 1), DType::i64);
  };
  const Tensor positions = unsqueeze(along(1, framed.size(2)) * framed.size(3) + along(0, framed.size(3)), 1);
  return gather(flatten(framed, 2), 2, expand(positions, {framed.size(0), framed.size(1), points.size(2)}));
}

}  // namespace

Tensor pixel_shuffle(const Tensor& x, int64_t factor) {
  const OpCall call(x);
  if (x.dim() < 3 || factor < 1 || factor > INT32_MAX || x.size(-3) % (factor * factor) != 0) {
    throw Error("pixel_shuffle: shape {} is not [..., channels * {}^2, height, width]", x.shape(), factor);
  }
  const Shape shape = resized(x.shape(), -3, x.size(-3) / (factor * factor));
  const int64_t planes = sizes_between(shape, 0, x.dim() - 2).numel();
  const Tensor blocks = reshape(x, {planes, factor, factor, x.size(-2), x.size(-1)});
  return reshape(clone(permute(blocks, {0, 3, 1, 4, 2})),
                 resized(resized(shape, -2, x.size(-2) * factor), -1, x.size(-1) * factor));
}

Tensor unfold(const Tensor& x, const Sizes& kernel, const UnfoldOptions& options) {
  const OpCall call(x);
  constexpr auto op = "unfold";
  const Tensor images = as_images(op, "the input", x, 2);
  const kernels::Window window = slide(op, images.shape(), per_axis(op, "the kernel", kernel, 2, 1),
                                       {options.stride, options.padding, options.dilation}, 2);
  const int64_t side = window.width.padding;
  const int64_t top = window.height.padding;
  const Tensor padded = pad(images, {side, side, top, top});
  const Tensor rows = reshape(tap_positions(window.height), {window.height.kernel, 1, window.height.output, 1});
  const Tensor positions = rows * padded.size(3) + unsqueeze(tap_positions(window.width), 1);
  const Tensor patches = index_select(flatten(padded, 2), 2, flatten(positions));
  return reshape(patches, {x.size(0), x.size(1) * window.taps(), window.outputs()});
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  const OpCall call(x, grid);
  constexpr auto op = "grid_sample";
  check_floats(op, {x, grid});
  if (x.dim() != 4 || grid.dim() != 4 || grid.size(0) != x.size(0) || grid.size(3) != 2 || x.size(2) * x.size(3) == 0) {
    throw Error("{}: images [batch, channels, height, width] need a grid [batch, rows, columns, 2], but got {} and {}",
                op, x.shape(), grid.shape());
  }
  constexpr int64_t longest_side = 1 << 24;  // past it, f32 cannot tell two pixels apart
  if (std::max(x.size(2), x.size(3)) > longest_side) throw Error("{}: shape {} has a side over 2^24", op, x.shape());
  if (options.mode == Interpolation::cubic) throw Error("{}: the mode must be linear or nearest", op);
  if (options.padding == Padding::circular) throw Error("{}: the padding must be constant, replicate or reflect", op);
  const Tensor sizes = cast(tensor<int64_t>({x.size(3), x.size(2)}, {2, 1}), x.dtype());
  const Tensor points = in_pixels(contiguous(transpose(flatten(grid, 1, 2), 1, 2)), sizes, options);
  const Tensor framed = pad(x, std::vector<int64_t>(4, kernels::zero_border));
  const Tensor y =
      options.mode == Interpolation::nearest ? nearest_pixels(framed, points) : sampled(framed, points, {});
  return reshape(y, {x.size(0), x.size(1), grid.size(1), grid.size(2)});
}

}  // namespace reel
