// The output is cut into tiles of 2 x 2. Each tile's 4 x 4 inputs and each 3 x 3 filter are transformed to 16 points.
// At each point the convolution is then one matrix product, [tiles, in] @ [in, out]. Images have their channels last
// here, so that the transforms work on vectors of channels.
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/core/precision.h>
#include <reel/core/threads.h>
#include <reel/ops/cpu/gemm.h>
#include <reel/ops/cpu/reduce.h>
#include <reel/ops/cpu/winograd.h>
#include <reel/ops/cpu/winograd_transforms.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace reel::kernels::winograd {
namespace {

using detail::Access;

constexpr int64_t taps = 9;
constexpr int64_t cost_of_a_channel = 48;

/// Room for [points, rows, columns]. The points are an odd number of cache lines apart, to spread over the cache.
Tensor empty_points(int64_t rows, int64_t columns, TensorType type) {
  constexpr int64_t line = 16;
  const int64_t stride = (((rows * columns + line - 1) / line) | 1) * line;
  return view::strided(empty({points * stride}, type), {points, rows, columns}, {stride, columns, 1});
}

/// Gives the cells of a row of x [cells, rows, channels], in any strides.
class RowsOfCells {
 public:
  explicit RowsOfCells(const Tensor& x)
      : first_(Access::bytes(x)),
        count_(x.size(0)),
        cell_bytes_(x.strides()[0] * element_size(x.dtype())),
        row_bytes_(x.strides()[1] * element_size(x.dtype())) {}

  Cells operator[](int64_t row) const {
    Cells cells{};
    for (int64_t i = 0; i < count_; ++i) cells[i] = first_ + i * cell_bytes_ + row * row_bytes_;
    return cells;
  }

 private:
  std::byte* first_;
  int64_t count_, cell_bytes_, row_bytes_;
};

/// Between the filters and their points. Both are [cells, rows, channels].
void transform_rows(Transform map, const Tensor& from, const Tensor& to) {
  const RowsOfCells inputs(from);
  const RowsOfCells outputs(to);
  const int64_t channels = to.size(2);
  parallel_for(to.size(1), cost_of_a_channel * channels, [&, dtype = to.dtype()](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) transform(map, dtype, inputs[row], outputs[row], channels);
  });
}

/// The tiles of a batch of outputs, numbered row by row through all its images.
struct Tiles {
  Tiles(int64_t batch, int64_t height, int64_t width)
      : across((width + 1) / 2), in_an_image((height + 1) / 2 * across), count(batch * in_an_image) {}

  /// Calls `body(first, count)` for slabs of them: deep enough for a product, and few enough for the last-level cache.
  template <class Body>
  void each_slab(int64_t channels, const Body& body) const {
    constexpr int64_t least_tiles = 256;
    constexpr int64_t elements_for_a_thread = 1 << 19;
    const int64_t most = std::max(least_tiles, elements_for_a_thread * num_threads() / (points * channels));
    const int64_t slabs = (count + most - 1) / most;
    for (int64_t i = 0; i < slabs; ++i) body(count * i / slabs, count * (i + 1) / slabs - count * i / slabs);
  }

  int64_t across, in_an_image, count;
};

/// The square that each tile has in contiguous images [batch, height, width, channels].
struct Squares {
  Tiles tiles;
  Tensor images;
  int64_t side;
  int64_t above = 0;  ///< how far a square starts above its tile
  int64_t left = 0;

  /// -> [points, count, channels]
  Tensor read(Transform map, int64_t first, int64_t count) const {
    Tensor at_points = empty_points(count, images.size(3), images.type());
    each(first, at_points, [&, dtype = images.dtype()](const Cells& square, const Cells& row, int64_t channels) {
      transform(map, dtype, square, row, channels);
    });
    return at_points;
  }

  void write(const Tensor& at_points, int64_t first) const {
    each(first, at_points, [dtype = images.dtype()](const Cells& square, const Cells& row, int64_t channels) {
      transform(Transform::output, dtype, row, square, channels);
    });
  }

 private:
  /// Pairs squares with the rows of `at_points`. A cell outside the image is a spare one, which starts as zeros.
  void each(int64_t first, const Tensor& at_points,
            detail::FunctionRef<void(const Cells&, const Cells&, int64_t)> body) const {
    const int64_t height = images.size(1);
    const int64_t width = images.size(2);
    const int64_t channels = images.size(3);
    const int64_t cell_bytes = channels * element_size(images.dtype());
    std::byte* const pixels = Access::bytes(images);
    const RowsOfCells rows(at_points);
    parallel_for(at_points.size(1), cost_of_a_channel * channels, [&](int64_t begin, int64_t end) {
      std::vector<std::byte> spare(cell_bytes);
      for (int64_t row = begin; row < end; ++row) {
        const int64_t image = (first + row) / tiles.in_an_image;
        const int64_t tile = (first + row) % tiles.in_an_image;
        const int64_t top = tile / tiles.across * 2 - above;
        const int64_t start = tile % tiles.across * 2 - left;
        Cells square{};
        for (int64_t y = top, cell = 0; y < top + side; ++y) {
          for (int64_t x = start; x < start + side; ++x) {
            const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
            square[cell++] = is_inside ? pixels + ((image * height + y) * width + x) * cell_bytes : spare.data();
          }
        }
        body(square, rows[row], channels);
      }
    });
  }
};

Tensor channels_last(const Tensor& x) { return dense(view::permuted(x, {0, 2, 3, 1})); }

/// filters [in, 9, out] -> [points, in, out]
Tensor filters_at_points(const Tensor& filters, bool is_flipped) {
  const Tensor by_tap = view::transposed(dense(filters), 0, 1);
  Tensor at_points = empty_points(filters.size(0), filters.size(2), filters.type());
  transform_rows(Transform::filter, is_flipped ? view::flipped(by_tap, 0) : by_tap, at_points);
  return at_points;
}

/// x [batch, in, ...] and filters [points, in, out] -> [batch, out, height, width]. The sizes imply the padding.
Tensor correlate(const Tensor& x, const Tensor& filters, int64_t height, int64_t width) {
  const int64_t out = filters.size(2);
  const Tiles tiles(x.size(0), height, width);
  const Squares inputs{tiles, channels_last(x), 4, (height + 2 - x.size(2)) / 2, (width + 2 - x.size(3)) / 2};
  const Squares outputs{tiles, empty({x.size(0), height, width, out}, x.type()), 2};
  tiles.each_slab(x.size(1) + out, [&](int64_t first, int64_t count) {
    const Tensor products = empty_points(count, out, x.type());
    gemm(inputs.read(Transform::input, first, count), filters, products, false);
    outputs.write(products, first);
  });
  return clone(view::permuted(outputs.images, {0, 3, 1, 2}));
}

}  // namespace

/// In bf16 the plain sum is as fast, and rounds the factors themselves.
bool suits(const Convolution& c, int64_t batch, int64_t in, int64_t out) {
  constexpr int64_t fewest_channels = 32;  // with fewer, the transforms cost more than they save
  constexpr int64_t fewest_tiles = 48;     // to repay transforming the filters
  const auto fits = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output > 1;
  };
  return c.groups == 1 && fits(c.window.height) && fits(c.window.width) && std::min(in, out) >= fewest_channels &&
         Tiles(batch, c.window.height.output, c.window.width.output).count >= fewest_tiles &&
         precision() != Precision::bf16;
}

bool is_sound(const Tensor& result) {
  return std::isfinite(
      *reduce(Reducer::sum, view::reshaped(result, {1, result.numel(), 1}), DType::f64).data<double>());
}

Tensor to_output(const Convolution& c, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor filters = view::permuted(view::reshaped(weight, {weight.size(0), weight.size(1), taps}), {1, 2, 0});
  Tensor y = correlate(x, filters_at_points(filters, false), c.window.height.output, c.window.width.output);
  if (bias.defined()) add(y, view::reshaped(bias, {bias.numel(), 1, 1}), y);
  return y;
}

/// That is a convolution too, by the flipped filters, from the output's channels to the input's.
Tensor to_input(const Convolution& c, const Tensor& y, const Tensor& weight) {
  const Tensor filters = view::transposed(view::reshaped(weight, {weight.size(0), weight.size(1), taps}));
  return correlate(y, filters_at_points(filters, true), c.window.height.input, c.window.width.input);
}

Tensor to_weight(const Convolution& c, const Tensor& x, const Tensor& y) {
  const int64_t in = x.size(1);
  const int64_t out = y.size(1);
  const Tiles tiles(y.size(0), y.size(2), y.size(3));
  const Squares inputs{tiles, channels_last(x), 4, c.window.height.padding, c.window.width.padding};
  const Squares outputs{tiles, channels_last(y), 2};
  const Tensor sums = empty_points(in, out, x.type());
  tiles.each_slab(in + out, [&](int64_t first, int64_t count) {
    gemm(view::transposed(inputs.read(Transform::input, first, count)),
         outputs.read(Transform::output_gradient, first, count), sums, first > 0);
  });
  const Tensor filters = empty({in, taps, out}, x.type());
  transform_rows(Transform::filter_gradient, sums, view::transposed(filters, 0, 1));
  return view::reshaped(view::permuted(filters, {2, 0, 1}), {out, in, 3, 3});
}

}  // namespace reel::kernels::winograd
