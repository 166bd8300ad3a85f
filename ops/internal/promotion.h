#pragma once

#include <reel/ops/arithmetic.h>

namespace reel {

/// Two operands as tensors of one dtype, and the shape that they broadcast to.
struct Promoted {
  /// The dtype is at least `lowest`, in the order boolean, i64, float.
  Promoted(const char* op, const Operand& a, const Operand& b, DType lowest);

  Tensor a;
  Tensor b;
  Shape shape;
};

}  // namespace reel
