#include <reel/nn/convolution.h>
#include <reel/nn/internal/initial.h>
#include <reel/ops/internal/sliding.h>

namespace reel::nn {

template <int Rank, bool Transposed>
Conv<Rank, Transposed>::Conv(const Scope& scope, int64_t in, int64_t out, const Sizes& kernel,
                             const ConvLayerOptions& options)
    : options{options.stride, options.padding, options.dilation, options.groups, options.output_padding} {
  const int64_t groups = options.groups;
  if (groups < 1 || in < 1 || out < 1 || in % groups != 0 || out % groups != 0) {
    throw Error("Conv: {} and {} channels do not each make {} groups", in, out, groups);
  }
  const Shape taps = per_axis("Conv", "the kernel", kernel, Rank, 1);
  Shape shape{Transposed ? in : out, (Transposed ? out : in) / groups, taps[0], taps[1]};
  if (Rank == 1) shape.erase(2);
  const Initializer initial = uniform_by_size("Conv", shape[1] * taps.numel());
  weight = scope.parameter("weight", shape, options.init ? options.init : initial);
  if (options.bias) bias = scope.parameter("bias", {out}, initial);
}

template <int Rank, bool Transposed>
Tensor Conv<Rank, Transposed>::operator()(const Tensor& x) const {
  if (Transposed) {
    return Rank == 1 ? conv_transpose1d(x, weight, bias, options) : conv_transpose2d(x, weight, bias, options);
  }
  return Rank == 1 ? conv1d(x, weight, bias, options) : conv2d(x, weight, bias, options);
}

template struct Conv<1, false>;
template struct Conv<2, false>;
template struct Conv<1, true>;
template struct Conv<2, true>;

}  // namespace reel::nn
