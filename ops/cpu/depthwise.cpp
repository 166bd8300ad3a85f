#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/core/internal/work.h>
#include <reel/ops/cpu/depthwise.h>
#include <reel/ops/cpu/reduce.h>
#include <reel/ops/cpu/stencil.h>

namespace reel::kernels::depthwise {
namespace {

using detail::Access;

/// One dimension of a stencil, with the taps of each of its phases.
struct SideWithTaps {
  Stencil::Side side;
  std::vector<std::vector<Stencil::Tap>> taps;
};

int64_t bordered_size(const Axis& axis) {
  return std::max(axis.padding + axis.input, (axis.output - 1) * axis.stride + axis.span());
}

SideWithTaps forward_side(const Axis& axis) {
  SideWithTaps one{{axis.input, axis.padding, bordered_size(axis), axis.output, 1, axis.stride}, {{}}};
  for (int64_t k = 0; k < axis.kernel; ++k) one.taps[0].push_back({k * axis.dilation, k});
  return one;
}

/// Input position i lay under tap k of output (i + padding - k dilation) / stride, wherever that is a whole number.
SideWithTaps backward_side(const Axis& axis) {
  const int64_t border = (axis.span() - 1) / axis.stride;
  const int64_t reach = std::max(axis.output, (axis.input - 1 + axis.padding) / axis.stride + 1);
  const int64_t phases = std::min(axis.stride, axis.input);
  SideWithTaps one{{axis.output, border, border + reach, axis.input, phases, 1}, {}};
  one.taps.resize(phases);
  for (int64_t phase = 0; phase < phases; ++phase) {
    for (int64_t k = 0; k < axis.kernel; ++k) {
      const int64_t distance = phase + axis.padding - k * axis.dilation;
      if (distance % axis.stride == 0) one.taps[phase].push_back({border + distance / axis.stride, k});
    }
  }
  return one;
}

Stencil stencil_of(const Window& window, SideWithTaps (*side_of)(const Axis&)) {
  const SideWithTaps down = side_of(window.height);
  const SideWithTaps across = side_of(window.width);
  Stencil stencil{down.side, across.side, window.taps(), {}};
  for (const auto& rows : down.taps) {
    for (const auto& columns : across.taps) {
      std::vector<Stencil::Tap>& taps = stencil.taps.emplace_back();
      for (const Stencil::Tap& row : rows) {
        for (const Stencil::Tap& column : columns) {
          taps.push_back(
              {row.offset * across.side.bordered + column.offset, row.weight * window.width.kernel + column.weight});
        }
      }
    }
  }
  return stencil;
}

/// Also counts the work.
StencilPlanes planes_of(const Convolution& c, const Tensor& x) {
  const int64_t count = x.size(0) * c.groups;
  detail::work.flops += 2 * count * c.window.outputs() * c.window.taps();
  return {x.dtype(), count, c.groups, Access::bytes(x)};
}

Tensor filtered(const Convolution& c, const Stencil& stencil, const Tensor& x, const Tensor& weight,
                const Tensor& bias) {
  const Tensor source = dense(x);
  const Tensor filters = dense(weight);
  const Tensor shifts = bias.defined() ? dense(bias) : bias;
  Tensor y = empty({x.size(0), c.groups, stencil.down.result, stencil.across.result}, x.type());
  apply_stencil(stencil, planes_of(c, source), Access::bytes(filters), bias.defined() ? Access::bytes(shifts) : nullptr,
                Access::mutable_bytes(y));
  return y;
}

}  // namespace

bool suits(const Convolution& c, int64_t batch, int64_t in, int64_t out) {
  constexpr int64_t fewest_planes = 4;  // fewer would leave most lanes idle
  constexpr int64_t most_growth = 4;    // of a plane, by its border
  constexpr int64_t small_plane = 4096;
  const Window& window = c.window;
  const double bordered = static_cast<double>(bordered_size(window.height)) * bordered_size(window.width);
  return in == 1 && out == 1 && batch * c.groups >= fewest_planes &&
         bordered <= static_cast<double>(most_growth * window.inputs() + small_plane);
}

Tensor to_output(const Convolution& c, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return filtered(c, stencil_of(c.window, forward_side), x, weight, bias);
}

Tensor to_input(const Convolution& c, const Tensor& y, const Tensor& weight) {
  return filtered(c, stencil_of(c.window, backward_side), y, weight, {});
}

Tensor to_weight(const Convolution& c, const Tensor& x, const Tensor& y) {
  const Tensor source = dense(x);
  const Tensor upstream = dense(y);
  const Tensor each = empty({1, x.size(0), c.groups * c.window.taps()}, x.type());
  correlate_stencil(stencil_of(c.window, forward_side), planes_of(c, source), Access::bytes(upstream),
                    Access::mutable_bytes(each));
  const Shape shape{c.groups, 1, c.window.height.kernel, c.window.width.kernel};
  return view::reshaped(reduce(Reducer::sum, each, x.dtype()), shape);
}

}  // namespace reel::kernels::depthwise
