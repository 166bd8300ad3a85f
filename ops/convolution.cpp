// A convolution y = c(x, w), its gradient for x and its gradient for w all come from one sum of products of x, w and
// y's gradient: each takes two of the three, and gives a tensor shaped like the third. So the derivatives of each are
// the other two, to any order.
#include <reel/core/internal/op_call.h>
#include <reel/core/record.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/sliding.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>

namespace reel {
namespace {

using kernels::Convolution;

/// The gradient for the weight, from the input `x` and the output's gradient `y`.
Tensor to_weight(const char* op, const Convolution& c, const Tensor& x, const Tensor& y);

/// The gradient for the input, from the output's gradient `y`. This is also the transposed convolution.
Tensor to_input(const char* op, const Convolution& c, const Tensor& y, const Tensor& weight) {
  const Profiled profiled(op);
  return record(op, {y, weight}, kernels::convolution_to_input(c, y, weight), saving(y, weight),
                [op, c](Backward& b, const Tensor& y, const Tensor& weight) {
                  if (b.needs(0)) b.add(0, convolve(op, c, b.grad(), weight));
                  if (b.needs(1)) b.add(1, to_weight(op, c, b.grad(), y));
                });
}

Tensor to_weight(const char* op, const Convolution& c, const Tensor& x, const Tensor& y) {
  return record(op, {x, y}, kernels::convolution_to_weight(c, x, y), saving(x, y),
                [op, c](Backward& b, const Tensor& x, const Tensor& y) {
                  if (b.needs(0)) b.add(0, to_input(op, c, y, b.grad()));
                  if (b.needs(1)) b.add(1, convolve(op, c, x, b.grad()));
                });
}

/// A convolution's input and weight, checked, and viewed with 2 spatial dimensions.
struct ConvOperands {
  Tensor images, filters;

  ConvOperands(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias, int64_t groups, int64_t rank,
               bool transposed)
      : images(as_images(op, "the input", x, rank)), filters(as_images(op, "the weight", weight, rank)) {
    check_floats(op, {x, weight, bias});
    if (groups < 1 || weight.numel() == 0 || weight.size(0) % groups != 0) {
      throw Error("{}: a weight of shape {} does not make {} groups", op, weight.shape(), groups);
    }
    // The weight is [out, in / groups, ...], or [in, out / groups, ...] if transposed.
    const int64_t first = weight.size(0);
    const int64_t second = weight.size(1) * groups;
    const int64_t in = transposed ? first : second;
    if (x.size(1) != in) {
      throw Error("{}: the input {} has {} channels, but the weight {} takes {}", op, x.shape(), x.size(1),
                  weight.shape(), in);
    }
    check_shape(op, "the bias", bias, {transposed ? second : first});
  }

  Shape kernel() const { return {filters.size(2), filters.size(3)}; }
};

Tensor conv(const char* op, int64_t rank, const Tensor& x, const Tensor& weight, const Tensor& bias,
            const ConvOptions& options) {
  const OpCall call(x, weight, bias);
  const ConvOperands in(op, x, weight, bias, options.groups, rank, false);
  if (per_axis(op, "output_padding", options.output_padding, rank, 0) != Shape{0, 0}) {
    throw Error("{}: output_padding is for transposed convolutions", op);
  }
  const Convolution c{slide(op, in.images.shape(), in.kernel(), options, rank), options.groups};
  return from_images(convolve(op, c, in.images, in.filters, bias), rank);
}

Tensor conv_transpose(const char* op, int64_t rank, const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const ConvOptions& options) {
  const OpCall call(x, weight, bias);
  const ConvOperands in(op, x, weight, bias, options.groups, rank, true);
  const Shape stride = per_axis(op, "stride", options.stride, rank, 1);
  const Shape padding = per_axis(op, "padding", options.padding, rank, 0);
  const Shape dilation = per_axis(op, "dilation", options.dilation, rank, 1);
  const Shape extra = per_axis(op, "output_padding", options.output_padding, rank, 0);
  // An axis describes the convolution that this one transposes, so `x` is its output and the result is its input.
  const auto along = [&](int64_t d) {
    kernels::Axis axis{0, in.images.size(2 + d), in.kernel()[d], stride[d], padding[d], dilation[d]};
    axis.input = (axis.output - 1) * axis.stride - 2 * axis.padding + axis.span() + extra[d];
    if (extra[d] >= std::max(stride[d], dilation[d])) {
      throw Error("{}: output_padding must be below the stride or the dilation, not {}", op, extra[d]);
    }
    if (axis.output < 1 || axis.input < 1) {
      throw Error("{}: shape {} and a padding of {} leave no position", op, x.shape(), padding[d]);
    }
    return axis;
  };
  const Tensor y = to_input(op, {{along(0), along(1)}, options.groups}, in.images, in.filters);
  return from_images(bias.defined() ? y + reshape(bias, {bias.numel(), 1, 1}) : y, rank);
}

}  // namespace

Tensor convolve(const char* op, const Convolution& c, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Profiled profiled(op);
  return record(op, {x, weight, bias}, kernels::convolution(c, x, weight, bias), saving(x, weight),
                [op, c](Backward& b, const Tensor& x, const Tensor& weight) {
                  const Tensor g = contiguous(b.grad());
                  if (b.needs(0)) b.add(0, to_input(op, c, g, weight));
                  if (b.needs(1)) b.add(1, to_weight(op, c, x, g));
                  if (b.needs(2)) b.add(2, sum(g, {0, 2, 3}));
                });
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv("conv1d", 1, x, weight, bias, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv("conv2d", 2, x, weight, bias, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv_transpose("conv_transpose1d", 1, x, weight, bias, options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  return conv_transpose("conv_transpose2d", 2, x, weight, bias, options);
}

}  // namespace reel
