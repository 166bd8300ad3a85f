#include <reel/core/creation.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/cpu/pooling.h>
#include <reel/ops/index.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/resampled.h>
#include <reel/ops/internal/sliding.h>
#include <reel/ops/pooling.h>
#include <reel/ops/shape.h>

namespace reel {
namespace {

using kernels::Axis;
using kernels::Window;

Window pooling_window(const char* op, const Tensor& images, const Sizes& kernel, const MaxPoolOptions& options,
                      int64_t rank) {
  check_floats(op, {images});
  const ConvOptions sliding{options.stride.list.empty() ? kernel : options.stride, options.padding, options.dilation};
  const Window window =
      slide(op, images.shape(), per_axis(op, "the kernel", kernel, rank, 1), sliding, rank, options.ceil_mode);
  for (const Axis& axis : {window.height, window.width}) {
    if (2 * axis.padding <= axis.span()) continue;
    throw Error("{}: a padding of {} is over half of the {} that the kernel spans", op, axis.padding, axis.span());
  }
  return window;
}

Tensor max_pool(const char* op, int64_t rank, const Tensor& x, const Sizes& kernel, const MaxPoolOptions& options) {
  const OpCall call(x);
  const Tensor images = as_images(op, "the input", x, rank);
  const Window window = pooling_window(op, images, kernel, options, rank);
  const Profiled profiled(op);
  const auto [y, positions] = kernels::max_pool(window, images, detail::is_recorded({images}));
  const auto derivative = [](Backward& b, const Tensor& positions) {
    if (!b.recording()) return b.add(0, kernels::max_pool_gradient(b.grad(), positions, b.shape(0)));
    const Tensor none = flatten(zeros(b.shape(0), b.grad().type()), 2);
    b.add(0, reshape(scatter_add(none, 2, flatten(positions, 2), flatten(b.grad(), 2)), b.shape(0)));
  };
  return from_images(record(op, {images}, y, saving(positions), derivative), rank);
}

/// [outputs]: how many positions each window averages over
Tensor divisors(const Axis& axis, bool count_padding) {
  const int64_t margin = count_padding ? axis.padding : 0;
  const Tensor start = arange(axis.output) * axis.stride - axis.padding;
  return minimum(start + axis.kernel, axis.input + margin) - maximum(start, -margin);
}

kernels::Resampling window_means(const Axis& axis, bool count_padding) {
  kernels::Resampling map{axis.input};
  for (int64_t o = 0; const double divisor : divisors(axis, count_padding).to_vector<double>()) {
    const int64_t end = std::min(axis.at(o, axis.kernel), axis.input);
    for (int64_t i = std::max<int64_t>(axis.at(o, 0), 0); i < end; ++i) map.terms.push_back({i, 1 / divisor});
    map.ends.push_back(std::ssize(map.terms));
    ++o;
  }
  return map;
}

Tensor avg_pool(const char* op, int64_t rank, const Tensor& x, const Sizes& kernel, const AvgPoolOptions& options) {
  const OpCall call(x);
  const Tensor images = as_images(op, "the input", x, rank);
  const Window window =
      pooling_window(op, images, kernel, {options.stride, options.padding, 1, options.ceil_mode}, rank);
  const auto& [down, across] = window;
  if (rank == 2 && kernels::has_channels_last(images)) {
    const Tensor rows = resampled(op, images, 2, window_means(down, options.count_include_pad));
    return resampled(op, rows, 3, window_means(across, options.count_include_pad));
  }

  // Sum each window by convolving each channel with a box of ones, and divide by the window's count.
  const Tensor planes = unsqueeze(flatten(images, 0, 1), 1);
  const Tensor box = ones({1, 1, down.kernel, across.kernel}, x.type());
  const Tensor counts =
      unsqueeze(divisors(down, options.count_include_pad), 1) * divisors(across, options.count_include_pad);
  const Tensor y = convolve(op, {window, 1}, planes, box) / counts;
  return from_images(reshape(y, {x.size(0), x.size(1), down.output, across.output}), rank);
}

}  // namespace

Tensor max_pool1d(const Tensor& x, const Sizes& kernel, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", 1, x, kernel, options);
}

Tensor max_pool2d(const Tensor& x, const Sizes& kernel, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", 2, x, kernel, options);
}

Tensor avg_pool1d(const Tensor& x, const Sizes& kernel, const AvgPoolOptions& options) {
  return avg_pool("avg_pool1d", 1, x, kernel, options);
}

Tensor avg_pool2d(const Tensor& x, const Sizes& kernel, const AvgPoolOptions& options) {
  return avg_pool("avg_pool2d", 2, x, kernel, options);
}

}  // namespace reel
