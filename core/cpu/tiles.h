#pragma once

#include <reel/core/tensor.h>

#include <array>
#include <cstddef>

// Covers tensors of any layout with small rectangles, each of which fits the first-level cache.
namespace reel::kernels {

/// A rectangle of one tensor's elements. The strides are in elements.
struct Patch {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;

  static Patch of(const void* first, int64_t row_stride, int64_t column_stride) {
    return {static_cast<std::byte*>(const_cast<void*>(first)), row_stride, column_stride};
  }

  template <class T>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(data) + index * row_stride;
  }
};

/// The matching rectangles of an output and its inputs.
struct Patches {
  static constexpr size_t max_operands = 4;
  static constexpr int64_t max_bytes = 16384;  ///< of one rectangle

  int64_t rows;
  int64_t columns;
  std::array<Patch, max_operands> operands;  ///< the output first
};

/// The tiles of `out`, and of `inputs` broadcast to it. Columns run along the dimension in which `out` is densest. Rows
/// run along the next or, if an input is transposed, along the one in which that input is contiguous. Two elements that
/// differ in one index alone come in the order of that index.
class Tiling {
 public:
  /// It counts as a write to `out`.
  Tiling(const Tensor& out, TensorList inputs);

  int64_t count() const { return count_; }
  int64_t tile_size() const { return loops_[0].step * loops_[1].step; }
  Patches operator[](int64_t index) const;

  size_t operands() const { return operands_; }
  int64_t element_size(size_t operand) const { return element_sizes_[operand]; }
  int64_t widest_element() const { return widest_element_; }

 private:
  using PerOperand = std::array<int64_t, Patches::max_operands>;

  struct Loop {
    int64_t size;
    PerOperand strides;
    int64_t step = 1;  // how much of it one tile takes
    int64_t tiles = 1;
  };

  void add_loop(int64_t size, const PerOperand& strides);
  bool choose_rows();
  bool lengthen_rows();
  void choose_steps(bool is_transposing);

  size_t operands_;
  std::array<std::byte*, Patches::max_operands> data_{};
  PerOperand element_sizes_{};
  int64_t widest_element_ = 1;
  std::array<Loop, Shape::max_size> loops_;  // the columns, the rows, and then the rest from the inside out
  int64_t depth_ = 0;
  int64_t count_ = 1;
};

/// Copies elements of 1, 4 or 8 bytes between two rectangles that do not overlap.
void copy_patch(const Patch& from, const Patch& to, int64_t rows, int64_t columns, int64_t element_size);

}  // namespace reel::kernels
