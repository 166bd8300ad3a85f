#pragma once

#include <reel/core/dtype.h>

#include <array>
#include <cstddef>

namespace reel::kernels::winograd {

/// The linear maps of F(2 x 2, 3 x 3), from one small square to another (Lavin and Gray 2016, section 4.1).
enum class Transform {
  input,            ///< 4 x 4 -> 4 x 4: B^T d B
  filter,           ///< 3 x 3 -> 4 x 4: G g G^T
  output,           ///< 4 x 4 -> 2 x 2: A^T m A
  output_gradient,  ///< 2 x 2 -> 4 x 4: the adjoint of `output`
  filter_gradient,  ///< 4 x 4 -> 3 x 3: the adjoint of `filter`
};

constexpr int64_t points = 16;

/// A square's cells, row by row. Each is a run of channels.
using Cells = std::array<std::byte*, points>;

void transform(Transform map, DType dtype, const Cells& from, const Cells& to, int64_t channels);

}  // namespace reel::kernels::winograd
