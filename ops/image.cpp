#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/view.h>
#include <reel/core/record.h>
#include <reel/ops/cpu/bilinear.h>
#include <reel/ops/image.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/linear_map.h>
#include <reel/ops/internal/sliding.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

namespace reel {
namespace {

using kernels::Slopes;

/// Padded images -> the view [batch, channels, kernel height, kernel width, new height, new width]
Tensor patches_of(const Tensor& x, const kernels::Window& window) {
  const auto& [down, across] = window;
  const Shape& strides = x.strides();
  return view::strided(x, {x.size(0), x.size(1), down.kernel, across.kernel, down.output, across.output},
                       {strides[0], strides[1], strides[2] * down.dilation, strides[3] * across.dilation,
                        strides[2] * down.stride, strides[3] * across.stride});
}

/// The adjoint of copying the patches. They overlap, so they are added a tap at a time.
Tensor sum_of_patches(const Tensor& g, const kernels::Window& window, const Shape& shape) {
  Tensor x = zeros(shape, g.type());
  const Tensor sums = patches_of(x, window);
  const Tensor parts = view::reshaped(g, sums.shape());
  for (int64_t i = 0; i < window.height.kernel; ++i) {
    for (int64_t j = 0; j < window.width.kernel; ++j) {
      const auto tap = [=](const Tensor& all) { return view::sliced(view::sliced(all, 2, i, 1), 3, j, 1); };
      kernels::add(tap(sums), tap(parts), tap(sums));
    }
  }
  return x;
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
  return record("grid_sample", {images, points}, kernels::sample_bilinear(images, points, slopes), saving(images, points),
                [slopes](Backward& b, const Tensor& images, const Tensor& points) {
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
  const Shape shape{x.size(0), x.size(1) * window.taps(), window.outputs()};
  const auto forward = [=](const Tensor& x) { return view::reshaped(kernels::clone(patches_of(x, window)), shape); };
  const auto adjoint = [=, from = padded.shape()](const Tensor& g) { return sum_of_patches(g, window, from); };
  return linear_map(op, padded, forward, adjoint);
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  const OpCall call(x, grid);
  constexpr auto op = "grid_sample";
  check_floats(op, {x, grid});
  if (x.dim() != 4 || grid.dim() != 4 || grid.size(0) != x.size(0) || grid.size(3) != 2 || x.size(2) * x.size(3) == 0) {
    throw Error("{}: images [batch, channels, height, width] need a grid [batch, rows, columns, 2], but got {} and {}",
                op, x.shape(), grid.shape());
  }
  if (options.mode == Interpolation::cubic) throw Error("{}: the mode must be linear or nearest", op);
  if (options.padding == Padding::circular) throw Error("{}: the padding must be constant, replicate or reflect", op);
  const Tensor sizes = cast(tensor<int64_t>({x.size(3), x.size(2)}, {2, 1}), x.dtype());
  const Tensor points = in_pixels(transpose(flatten(grid, 1, 2), 1, 2), sizes, options);
  const Tensor y = sampled(x, options.mode == Interpolation::nearest ? round(points) : points, {});
  return reshape(y, {x.size(0), x.size(1), grid.size(1), grid.size(2)});
}

}  // namespace reel
