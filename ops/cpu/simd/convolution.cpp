// A convolution is a matrix product by the input's patches, with a row for each channel and tap and a column for each
// output position. They are unfolded for a block of positions at a time, and so stay in the cache.
#include <reel/core/cpu/packed.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/core/internal/work.h>
#include <reel/core/threads.h>
#include <reel/ops/cpu/convolution.h>
#include <reel/ops/cpu/depthwise.h>
#include <reel/ops/cpu/dots.h>
#include <reel/ops/cpu/reduce.h>
#include <reel/ops/cpu/winograd.h>

#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reel/ops/cpu/simd/convolution.cpp"
#endif
#include <hwy/foreach_target.h>
#include <reel/core/cpu/simd.h>

HWY_BEFORE_NAMESPACE();
namespace reel::kernels::HWY_NAMESPACE {

constexpr int64_t block_positions = 256;
constexpr int64_t least_share = 16;              // positions: threads take whole vectors of them
constexpr int64_t pitch = block_positions + 16;  // between rows: an odd number of cache lines, to spread over the cache

/// The output positions [first, first + count), numbered through the whole batch, of one group.
struct Columns {
  int64_t group, first, count;
};

/// A window of single pixels reads each image as one long row.
Window with_rows_joined(const Window& window) {
  const auto is_single = [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0 && axis.input == axis.output;
  };
  if (!is_single(window.height) || !is_single(window.width)) return window;
  return {.height = {}, .width = {.input = window.inputs(), .output = window.outputs()}};
}

/// The sizes of one convolution, and the copies between its tensors and the factors of its products.
template <class T>
struct Unfolding {
  Window window;
  int64_t groups, batch;
  int64_t in, out;  ///< channels of one group

  int64_t depth() const { return in * window.taps(); }

  /// Calls `body(image, offset, column, count)` for each part of `columns` that stays within a stretch of `size`.
  template <class Body>
  HWY_INLINE void each_stretch(Columns columns, int64_t size, const Body& body) const {
    for (int64_t column = 0; column < columns.count;) {
      const int64_t image = (columns.first + column) / window.outputs();
      const int64_t offset = (columns.first + column) % window.outputs();
      const int64_t count = std::min(size - offset % size, columns.count - column);
      body(image * groups + columns.group, offset, column, count);
      column += count;
    }
  }

  /// Calls `body(patch, input, count)` for each run of the patches that lies on the input, with its two offsets. The
  /// run is the first channel's; the patches of the next are `taps` rows on.
  template <class Body>
  HWY_INLINE void each_run(Columns columns, const Body& body) const {
    const Axis& down = window.height;
    const Axis& across = window.width;
    each_stretch(columns, across.output, [&](int64_t image, int64_t offset, int64_t column, int64_t count) {
      const int64_t row = offset / across.output;
      const int64_t left = offset % across.output;
      for (int64_t j = 0; j < across.kernel; ++j) {
        const int64_t begin = std::max(left, across.first_inside(j));
        const int64_t end = std::min(left + count, across.end_inside(j));
        for (int64_t i = 0; i < down.kernel && begin < end; ++i) {
          if (!down.holds(down.at(row, i))) continue;
          body((i * across.kernel + j) * pitch + column + begin - left,
               image * in * window.inputs() + down.at(row, i) * across.input + across.at(begin, j), end - begin);
        }
      }
    });
  }

  void unfold(Columns columns, const T* x, T* patches) const {
    const int64_t channels = in;
    const int64_t patch_step = window.taps() * pitch;
    const int64_t plane = window.inputs();
    const int64_t stride = window.width.stride;
    if (window.height.leaves_input() || window.width.leaves_input()) std::fill_n(patches, depth() * pitch, 0);
    each_run(columns, [&](int64_t patch, int64_t input, int64_t count) {
      for (int64_t c = 0; c < channels; ++c) {
        const Strided<const T> from{x + input + c * plane, stride};
        T* to = patches + patch + c * patch_step;
        each_overlapping_block<T>(count, [=](Block<T> block) REEL_INLINE { block.store(to, block.load(from)); });
      }
    });
  }

  /// The adjoint: adds the patches of the first `channels` to the positions that they lie on.
  void fold(Columns columns, int64_t channels, const T* patches, T* x) const {
    const int64_t patch_step = window.taps() * pitch;
    const int64_t plane = window.inputs();
    const int64_t stride = window.width.stride;
    each_run(columns, [&](int64_t patch, int64_t input, int64_t count) {
      for (auto block : Blocks<T>(count)) {
        for (int64_t c = 0; c < channels; ++c) {
          block.add_to({x + input + c * plane, stride}, block.load(patches + patch + c * patch_step));
        }
      }
    });
  }

  /// y -> rows [out, columns]
  void read_results(Columns columns, const T* y, T* rows) const {
    each_stretch(columns, window.outputs(), [&](int64_t image, int64_t offset, int64_t column, int64_t count) {
      for (int64_t c = 0; c < out; ++c) {
        const T* from = y + (image * out + c) * window.outputs() + offset;
        T* to = rows + c * pitch + column;
        each_overlapping_block<T>(count, [=](Block<T> block) REEL_INLINE { block.store(to, block.load(from)); });
      }
    });
  }

  void write_results(Columns columns, const T* rows, const T* bias, T* y) const {
    each_stretch(columns, window.outputs(), [&](int64_t image, int64_t offset, int64_t column, int64_t count) {
      for (int64_t c = 0; c < out; ++c) {
        const Vec<T> shift = splat<T>(bias ? bias[columns.group * out + c] : 0);
        T* to = y + (image * out + c) * window.outputs() + offset;
        const T* from = rows + c * pitch + column;
        each_overlapping_block<T>(count,
                                  [=](Block<T> block) REEL_INLINE { block.store(to, block.load(from) + shift); });
      }
    });
  }

  int64_t positions() const { return batch * window.outputs(); }
  uint64_t flops() const { return 2 * positions() * groups * depth() * out; }

  /// As `parallel_for` counts it.
  int64_t cost_of_a_position() const {
    constexpr int64_t unfolding_as_channels = 8;  // the copy costs as much as this many more outputs
    constexpr int64_t multiply_adds_per_addition = 16;
    return groups * depth() * (out + unfolding_as_channels) / multiply_adds_per_addition + 1;
  }

  /// Calls `body(columns, patches, rows)` for each block of some positions, with room for its patches and its results.
  template <class Body>
  void each_block(int64_t begin, int64_t end, const Body& body) const {
    [[maybe_unused]] const WithoutSubnormals mode;
    const Tensor room = empty({depth() + out, pitch}, dtype_of<T>);
    T* patches = writable<T>(room);
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t first = begin; first < end; first += block_positions) {
        body(Columns{group, first, std::min(block_positions, end - first)}, patches, patches + depth() * pitch);
      }
    }
  }

  const PackedKernel<T>& kernel() const {
    const bool in_bf16 = precision() == Precision::bf16 && std::min(depth(), out) >= least_bf16_side;
    return packed_kernel<T>(in_bf16 ? Precision::bf16 : Precision::f32);
  }
};

void to_output(const Convolution& c, const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& y) {
  with_float(x.dtype(), [&]<class T>() {
    const Unfolding<T> conv{with_rows_joined(c.window), c.groups, x.size(0), weight.size(1), weight.size(0) / c.groups};
    const PackedKernel<T>& kernel = conv.kernel();
    const auto convolve_block = [&, results = writable<T>(y)](Columns columns, T* patches, T* rows) {
      conv.unfold(columns, x.data<T>(), patches);
      const T* weights = weight.data<T>() + columns.group * conv.out * conv.depth();
      kernel.multiply(
          {conv.out, columns.count, conv.depth(), {weights, conv.depth()}, {patches, pitch}, {rows, pitch}, {}},
          nullptr);
      conv.write_results(columns, rows, bias.defined() ? bias.data<T>() : nullptr, results);
    };
    detail::work.flops += conv.flops();
    const int64_t units = (conv.positions() + least_share - 1) / least_share;
    parallel_for(units, least_share * conv.cost_of_a_position(), [&](int64_t begin, int64_t end) {
      conv.each_block(begin * least_share, std::min(end * least_share, conv.positions()), convolve_block);
    });
  });
}

/// `turned` is the weight as [groups, depth, out]. Neighbouring patches overlap, so threads share out whole images or,
/// where those are too few, parts of their channels.
void to_input(const Convolution& c, const Tensor& y, const Tensor& turned, const Tensor& x) {
  with_float(x.dtype(), [&]<class T>() {
    const Unfolding<T> conv{with_rows_joined(c.window), c.groups, x.size(0), x.size(1) / c.groups, turned.size(2)};
    if (conv.batch == 0) return;
    const PackedKernel<T>& kernel = conv.kernel();
    const int64_t parts = std::min((num_threads() + conv.batch - 1) / conv.batch, conv.in);
    const int64_t image = conv.window.outputs();
    T* sums = writable<T>(x);
    const auto add_part = [&](int64_t part, int64_t first_image, int64_t end_image) {
      const int64_t first = conv.in * part / parts;
      const int64_t channels = conv.in * (part + 1) / parts - first;
      const int64_t taps = conv.window.taps();
      conv.each_block(first_image * image, end_image * image, [&](Columns columns, T* patches, T* rows) {
        conv.read_results(columns, y.data<T>(), rows);
        const T* weights = turned.data<T>() + (columns.group * conv.depth() + first * taps) * conv.out;
        kernel.multiply(
            {channels * taps, columns.count, conv.out, {weights, conv.out}, {rows, pitch}, {patches, pitch}, {}},
            nullptr);
        conv.fold(columns, channels, patches, sums + first * conv.window.inputs());
      });
    };
    detail::work.flops += conv.flops();
    parallel_for(parts * conv.batch, image * conv.cost_of_a_position() / parts, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin / conv.batch; part * conv.batch < end; ++part) {
        add_part(part, std::max<int64_t>(begin - part * conv.batch, 0), std::min(end - part * conv.batch, conv.batch));
      }
    });
  });
}

/// Gives each thread's own sum: [1, shares, groups * depth * out].
Tensor to_weight(const Convolution& c, const Tensor& x, const Tensor& y) {
  constexpr int64_t cost_of_a_share = 1 << 14;  // the least that is worth a sum of its own
  Tensor partial;
  with_float(x.dtype(), [&]<class T>() {
    const Unfolding<T> conv{with_rows_joined(c.window), c.groups, x.size(0), x.size(1) / c.groups,
                            y.size(1) / c.groups};
    const PackedKernel<T>& kernel = conv.kernel();
    const int64_t positions = conv.positions();
    const int64_t affordable =
        std::min(positions / least_share, positions * conv.cost_of_a_position() / cost_of_a_share);
    const int64_t shares = std::clamp<int64_t>(affordable, 1, num_threads());
    partial = zeros({1, shares, c.groups * conv.depth() * conv.out}, x.type());
    const auto add_share = [&, sums = writable<T>(partial)](int64_t share) {
      const int64_t begin = positions * share / shares;
      conv.each_block(begin, positions * (share + 1) / shares, [&](Columns columns, T* patches, T* rows) {
        conv.unfold(columns, x.data<T>(), patches);
        conv.read_results(columns, y.data<T>(), rows);
        T* sum = sums + (share * c.groups + columns.group) * conv.depth() * conv.out;
        const Product<T> product{conv.depth(),        conv.out,        columns.count,  {patches, pitch},
                                 {rows, pitch, true}, {sum, conv.out}, {sum, conv.out}};
        if (conv.out <= most_dot_columns) return multiply_by_dots(product);
        kernel.multiply(product, nullptr);
      });
    };
    detail::work.flops += conv.flops();
    parallel_for(shares, cost_of_a_share, [&](int64_t begin, int64_t end) {
      for (int64_t share = begin; share < end; ++share) add_share(share);
    });
  });
  return partial;
}

}  // namespace reel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reel::kernels {

HWY_EXPORT(to_output);
Tensor convolution(const Convolution& c, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (depthwise::suits(c, x.size(0), weight.size(1), weight.size(0) / c.groups)) {
    return depthwise::to_output(c, x, weight, bias);
  }
  if (winograd::suits(c, x.size(0), weight.size(1), weight.size(0))) {
    if (Tensor y = winograd::to_output(c, x, weight, bias); winograd::is_sound(y)) return y;
  }
  Tensor y = empty({x.size(0), weight.size(0), c.window.height.output, c.window.width.output}, x.type());
  REEL_DISPATCH(to_output)(c, dense(x), dense(weight), bias.defined() ? dense(bias) : bias, y);
  return y;
}

HWY_EXPORT(to_input);
Tensor convolution_to_input(const Convolution& c, const Tensor& y, const Tensor& weight) {
  if (depthwise::suits(c, y.size(0), weight.size(1), weight.size(0) / c.groups)) {
    return depthwise::to_input(c, y, weight);
  }
  if (winograd::suits(c, y.size(0), weight.size(1), weight.size(0))) {
    if (Tensor x = winograd::to_input(c, y, weight); winograd::is_sound(x)) return x;
  }
  Tensor x = zeros({y.size(0), weight.size(1) * c.groups, c.window.height.input, c.window.width.input}, y.type());
  const Tensor grouped =
      view::reshaped(weight, {c.groups, weight.size(0) / c.groups, weight.size(1) * c.window.taps()});
  REEL_DISPATCH(to_input)(c, dense(y), dense(view::transposed(grouped)), x);
  return x;
}

HWY_EXPORT(to_weight);
Tensor convolution_to_weight(const Convolution& c, const Tensor& x, const Tensor& y) {
  const int64_t in = x.size(1) / c.groups;
  if (depthwise::suits(c, x.size(0), in, y.size(1) / c.groups)) return depthwise::to_weight(c, x, y);
  if (winograd::suits(c, x.size(0), in, y.size(1))) {
    if (Tensor weight = winograd::to_weight(c, x, y); winograd::is_sound(weight)) return weight;
  }
  const Tensor total = reduce(Reducer::sum, REEL_DISPATCH(to_weight)(c, dense(x), dense(y)), x.dtype());
  const Tensor turned = view::reshaped(total, {c.groups, in * c.window.taps(), y.size(1) / c.groups});
  return view::reshaped(view::transposed(turned), {y.size(1), in, c.window.height.kernel, c.window.width.kernel});
}

}  // namespace reel::kernels
#endif
