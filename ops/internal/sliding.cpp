#include <reel/ops/internal/sliding.h>
#include <reel/ops/shape.h>

namespace reel {

Tensor as_images(const char* op, const char* role, const Tensor& x, int64_t rank) {
  if (x.dim() != rank + 2) throw Error("{}: {} must have {} dimensions, not shape {}", op, role, rank + 2, x.shape());
  return rank == 1 ? unsqueeze(x, 2) : x;
}

Tensor from_images(const Tensor& x, int64_t rank) { return rank == 1 ? squeeze(x, 2) : x; }

Shape per_axis(const char* op, const char* role, const Sizes& sizes, int64_t rank, int64_t least) {
  const Shape& list = sizes.list;
  const auto is_bad = [&](int64_t size) { return size < least || size > INT32_MAX; };
  if (list.empty() || list.size() > rank || std::ranges::any_of(list, is_bad)) {
    throw Error("{}: {} must be {} from {} to 2^31, not {}", op, role, rank == 1 ? "one number" : "one or two numbers",
                least, list);
  }
  return {rank == 1 ? least : list[0], list[list.size() - 1]};
}

kernels::Window slide(const char* op, const Shape& images, const Shape& kernel, const ConvOptions& options,
                      int64_t rank, bool ceil_mode) {
  const Shape stride = per_axis(op, "stride", options.stride, rank, 1);
  const Shape padding = per_axis(op, "padding", options.padding, rank, 0);
  const Shape dilation = per_axis(op, "dilation", options.dilation, rank, 1);
  const auto along = [&](int64_t d) {
    kernels::Axis axis{images[2 + d], 0, kernel[d], stride[d], padding[d], dilation[d]};
    const int64_t room = axis.input + 2 * axis.padding - axis.span() + (ceil_mode ? axis.stride - 1 : 0);
    if (room < 0 || axis.kernel < 1 || axis.input < 1) {
      throw Error("{}: a kernel that spans {} positions does not fit the input's {}, padded by {}", op, axis.span(),
                  axis.input, axis.padding);
    }
    axis.output = room / axis.stride + 1;
    if (ceil_mode && axis.at(axis.output - 1, 0) >= axis.input) --axis.output;  // it would start in the padding
    return axis;
  };
  return {along(0), along(1)};
}

}  // namespace reel
