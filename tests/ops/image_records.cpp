#include "records.h"

namespace {

using All = std::vector<Values>;

constexpr int64_t height = 5, width = 6;

double tent(double distance) { return std::max(1 - std::abs(distance), 0.0); }

/// Keys's kernel for a = -3/4, as two polynomials in powers of the distance.
double keys(double distance) {
  const double d = std::abs(distance);
  if (d >= 2) return 0;
  return d < 1 ? 1.25 * std::pow(d, 3) - 2.25 * d * d + 1 : -0.75 * std::pow(d, 3) + 3.75 * d * d - 6 * d + 3;
}

/// The sum of every pixel near (row, column), weighted by a kernel. Outside the image lie zeros, or its nearest pixels.
double filtered(const Values& x, const Shape& i, double row, double column, double (*kernel)(double), bool has_zeros) {
  double sum = 0;
  for (int64_t r = -2; r < height + 2; ++r) {
    for (int64_t c = -2; c < width + 2; ++c) {
      const Shape at{i[0], i[1], std::clamp<int64_t>(r, 0, height - 1), std::clamp<int64_t>(c, 0, width - 1)};
      if (has_zeros && (at[2] != r || at[3] != c)) continue;
      sum += kernel(row - static_cast<double>(r)) * kernel(column - static_cast<double>(c)) * x[at];
    }
  }
  return sum;
}

/// Twice as high and half as wide, or twice as large.
OpRecord resize_record(const std::string& name, Interpolation mode, bool align_corners, bool narrows) {
  const auto op = [=](const Inputs& x) {
    if (x[0].dim() != 4) return interpolate(x[0], {2, 2});
    return interpolate(x[0], {2 * x[0].size(2), narrows ? x[0].size(3) / 2 : 2 * x[0].size(3)}, mode, {align_corners});
  };
  const Shape shape{batch, 2, 2 * height, narrows ? width / 2 : 2 * width};
  const auto oracle = [=](const All& x, const Shape& i) {
    if (mode == Interpolation::nearest) return x[0][{i[0], i[1], i[2] / 2, i[3] / 2}];
    const auto place = [&](double at, double from, double to) {
      return align_corners ? at * (from - 1) / (to - 1) : (at + 0.5) * from / to - 0.5;
    };
    return filtered(x[0], i, place(i[2], height, shape[2]), place(i[3], width, shape[3]),
                    mode == Interpolation::linear ? tent : keys, false);
  };
  return {name, {noise({batch, 2, height, width})}, op, shape, oracle};
}

OpRecord grid_record(const std::string& name, const GridSampleOptions& options) {
  const auto oracle = [=](const All& x, const Shape& i) {
    const auto pixel = [&](int64_t coordinate, double size) {
      double at = x[1][{i[0], i[2], i[3], coordinate}];
      while (options.padding == Padding::reflect && std::abs(at) > 1) at = std::copysign(2, at) - at;
      at = options.align_corners ? (at + 1) / 2 * (size - 1) : ((at + 1) * size - 1) / 2;
      if (options.padding != Padding::constant) at = std::clamp(at, 0.0, size - 1);
      return options.mode == Interpolation::nearest ? std::round(at) : at;
    };
    return filtered(x[0], i, pixel(1, height), pixel(0, width), tent, true);
  };
  return {name,
          {noise({batch, 2, height, width}), 0.8 * noise({batch, 2, 4, 2})},
          OP(grid_sample(x[0], x[1], options)),
          {batch, 2, 2, 4},
          oracle};
}

/// With a kernel of 3 x 3, padded by 1.
double unfolded(const Values& x, const Shape& i, int64_t stride) {
  const int64_t columns = (width - 1) / stride + 1;
  const int64_t row = i[2] / columns * stride + i[1] % 9 / 3 - 1;
  const int64_t column = i[2] % columns * stride + i[1] % 3 - 1;
  return row < 0 || row >= height || column < 0 || column >= width ? 0 : x[{i[0], i[1] / 9, row, column}];
}

}  // namespace

// clang-format off
std::vector<OpRecord> image_records() {
  const Inputs images{noise({batch, 2, height, width})};
  return {
      {"interpolate", images, OP(interpolate(x[0], {7, 4})), {batch, 2, 7, 4}, ORACLE((x[0][{i[0], i[1], i[2] * 5 / 7, i[3] * 6 / 4}]))},
      resize_record("interpolate to twice the size", Interpolation::nearest, false, false),
      resize_record("interpolate linearly", Interpolation::linear, false, true),
      resize_record("interpolate linearly between the corners", Interpolation::linear, true, false),
      resize_record("interpolate by cubics", Interpolation::cubic, false, false),
      resize_record("interpolate by cubics between the corners", Interpolation::cubic, true, true),

      {"pixel_shuffle", {noise({batch, 8, 2, 3})}, OP(pixel_shuffle(x[0], 2)), {batch, 2, 4, 6},
       ORACLE((x[0][{i[0], 4 * i[1] + 2 * (i[2] % 2) + i[3] % 2, i[2] / 2, i[3] / 2}]))},
      {"unfold", images, OP(unfold(x[0], 3, {.padding = 1})), {batch, 18, 30}, ORACLE(unfolded(x[0], i, 1))},
      {"unfold with a stride", images, OP(unfold(x[0], 3, {.stride = 2, .padding = 1})), {batch, 18, 9}, ORACLE(unfolded(x[0], i, 2))},

      grid_record("grid_sample", {}),
      grid_record("grid_sample up to the border", {.padding = Padding::replicate, .align_corners = true}),
      grid_record("grid_sample with reflection", {.padding = Padding::reflect}),
      grid_record("grid_sample of the nearest", {.mode = Interpolation::nearest}),
  };
}
// clang-format on
