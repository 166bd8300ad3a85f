#include <reel/core/cpu/tiles.h>
#include <reel/core/internal/view.h>

#include <algorithm>
#include <cstdlib>

namespace reel::kernels {

Tiling::Tiling(const Tensor& out, TensorList inputs) : operands_(inputs.size() + 1) {
  for (size_t k = 0; k < operands_; ++k) {
    const Tensor& x = k == 0 ? out : inputs[k - 1];
    data_[k] = k == 0 ? detail::Access::mutable_bytes(x) : detail::Access::bytes(x);
    element_sizes_[k] = reel::element_size(x.dtype());
    widest_element_ = std::max(widest_element_, element_sizes_[k]);
  }
  const Shape order = view::memory_order(out);
  for (int64_t i = out.dim() - 1; i >= 0; --i) {
    const int64_t d = order[i];
    if (out.shape()[d] == 1) continue;
    PerOperand strides{out.strides()[d]};
    for (size_t k = 1; k < operands_; ++k) strides[k] = view::broadcast_stride(inputs[k - 1], d, out.dim());
    add_loop(out.shape()[d], strides);
  }
  for (; depth_ < 2; ++depth_) loops_[depth_] = {.size = 1, .strides = {1, 1, 1, 1}};
  if (out.numel() == 0) {
    count_ = 0;
    return;
  }
  const bool is_transposing = choose_rows();
  choose_steps(!lengthen_rows() && is_transposing);
}

/// Dimensions that every tensor crosses evenly make one loop.
void Tiling::add_loop(int64_t size, const PerOperand& strides) {
  bool continues = depth_ > 0;
  for (size_t k = 0; continues && k < operands_; ++k) {
    continues = strides[k] == loops_[depth_ - 1].strides[k] * loops_[depth_ - 1].size;
  }
  if (continues) {
    loops_[depth_ - 1].size *= size;
  } else {
    loops_[depth_] = {.size = size, .strides = strides};
    ++depth_;
  }
}

/// If a tensor is contiguous along another loop than the columns, that loop becomes the rows. Tells whether one is.
bool Tiling::choose_rows() {
  for (size_t k = 0; k < operands_; ++k) {
    if (std::abs(loops_[0].strides[k]) <= 1) continue;
    for (int64_t level = 1; level < depth_; ++level) {
      if (loops_[level].strides[k] != 1 || loops_[level].size == 1) continue;
      std::rotate(loops_.begin() + 1, loops_.begin() + level, loops_.begin() + level + 1);
      return true;
    }
  }
  return false;
}

/// Where a tile would hold only a few elements, as in a batch of 3 x 3 matrices, the next loop becomes the rows if it
/// is long. Tells whether it did.
bool Tiling::lengthen_rows() {
  constexpr int64_t smallest_tile = 32;
  if (depth_ < 3 || loops_[0].size * loops_[1].size >= smallest_tile || loops_[2].size < smallest_tile) return false;
  std::swap(loops_[1], loops_[2]);
  return true;
}

void Tiling::choose_steps(bool is_transposing) {
  constexpr int64_t transposed_rows = 32;  // two cache lines of f32
  constexpr int64_t vector = 16;           // where a side is cut, it is cut into whole vectors
  const auto step_within = [](int64_t size, int64_t limit) {
    if (size <= limit) return size;
    return limit < vector ? limit : limit / vector * vector;
  };
  Loop& columns = loops_[0];
  Loop& rows = loops_[1];
  const int64_t most_elements = Patches::max_bytes / widest_element_;
  int64_t least_rows = 1;
  if (is_transposing) least_rows = rows.size < 2 * transposed_rows ? rows.size : transposed_rows;
  columns.step = step_within(columns.size, most_elements / least_rows);
  rows.step = step_within(rows.size, most_elements / columns.step);
  for (int64_t level = 0; level < depth_; ++level) {
    Loop& loop = loops_[level];
    loop.tiles = loop.step == loop.size ? 1 : (loop.size + loop.step - 1) / loop.step;
    count_ *= loop.tiles;
  }
}

Patches Tiling::operator[](int64_t index) const {
  Patches tile{.rows = loops_[1].step, .columns = loops_[0].step, .operands = {}};
  for (size_t k = 0; k < operands_; ++k) tile.operands[k] = {data_[k], loops_[1].strides[k], loops_[0].strides[k]};
  for (int64_t level = 0; index > 0; ++level) {
    const Loop& loop = loops_[level];
    if (loop.tiles == 1) continue;
    const int64_t first = index % loop.tiles * loop.step;
    index /= loop.tiles;
    for (size_t k = 0; k < operands_; ++k) tile.operands[k].data += first * loop.strides[k] * element_sizes_[k];
    if (level == 0) tile.columns = std::min(loop.step, loop.size - first);
    if (level == 1) tile.rows = std::min(loop.step, loop.size - first);
  }
  return tile;
}

}  // namespace reel::kernels
