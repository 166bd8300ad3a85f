#include <reel/core/cpu/loops.h>
#include <reel/core/internal/view.h>

#include <algorithm>

namespace reel::kernels {
namespace {

using Strides = std::array<int64_t, Row::max_operands>;

/// Nested loops over some tensors, innermost first. Dimensions that every tensor crosses evenly make one loop.
struct Loops {
  size_t operands;
  int64_t depth = 0;
  std::array<int64_t, Shape::max_size> sizes;
  std::array<Strides, Shape::max_size> strides;

  Loops(const Tensor& out, TensorList inputs) : operands(inputs.size() + 1) {
    for (int64_t d = out.dim() - 1; d >= 0; --d) {
      if (out.shape()[d] == 1) continue;
      Strides next{out.strides()[d]};
      for (size_t k = 1; k < operands; ++k) next[k] = view::broadcast_stride(inputs[k - 1], d, out.dim());
      add(out.shape()[d], next);
    }
    if (depth == 0) add(1, {1, 1, 1, 1});
  }

  void add(int64_t size, const Strides& next) {
    bool continues = depth > 0;
    for (size_t k = 0; continues && k < operands; ++k) continues = next[k] == strides[depth - 1][k] * sizes[depth - 1];
    if (continues) {
      sizes[depth - 1] *= size;
    } else {
      sizes[depth] = size;
      strides[depth] = next;
      ++depth;
    }
  }
};

}  // namespace

void for_each_row(const Tensor& out, TensorList inputs, int64_t cost, detail::FunctionRef<void(const Row&)> body) {
  const Loops loops(out, inputs);
  Row first{loops.sizes[0], {detail::Access::mutable_bytes(out)}, loops.strides[0]};
  Strides widths{element_size(out.dtype())};
  for (size_t k = 1; k < loops.operands; ++k) {
    first.data[k] = detail::Access::bytes(inputs[k - 1]);
    widths[k] = element_size(inputs[k - 1].dtype());
  }
  parallel_for(out.numel(), cost, [&](int64_t begin, int64_t end) {
    std::array<int64_t, Shape::max_size> index{};
    Row row = first;
    const auto move = [&](int64_t level, int64_t by) {
      index[level] += by;
      for (size_t k = 0; k < loops.operands; ++k) row.data[k] += by * loops.strides[level][k] * widths[k];
    };
    // Go to element `begin`.
    int64_t rest = begin;
    for (int64_t level = 0; rest > 0; ++level) {
      move(level, rest % loops.sizes[level]);
      rest /= loops.sizes[level];
    }
    for (;;) {
      row.size = std::min(loops.sizes[0] - index[0], end - begin);
      body(row);
      begin += row.size;
      if (begin == end) return;
      // Go to the next row, as an odometer does: rewind each loop that has ended, and advance the one outside them.
      int64_t level = 0;
      do {
        move(level, -index[level]);
        ++level;
      } while (index[level] + 1 == loops.sizes[level]);
      move(level, 1);
    }
  });
}

}  // namespace reel::kernels
