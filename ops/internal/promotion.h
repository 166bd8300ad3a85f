#pragma once

#include <reel/core/internal/op_call.h>
#include <reel/ops/arithmetic.h>

#include <optional>

namespace reel {

/// Two operands as tensors of one dtype, and the shape that they broadcast to.
struct Promoted {
  /// The dtype is at least `lowest`, in the order boolean, i64, float.
  Promoted(const char* op, const Operand& left, const Operand& right, DType lowest);
  Promoted(const Promoted&) = delete;
  Promoted& operator=(const Promoted&) = delete;

  /// The `lowest` for a comparison. It is f64 for an i64 tensor and a real number, since f32 would round the integers.
  static DType exact_dtype(const Operand& left, const Operand& right);

  /// Its value, unless it is a tensor.
  static std::optional<double> number(const Operand& x);

  /// `value` as a constant of integers or booleans. Throws if i64 cannot hold it.
  static Tensor exactly(const char* op, const Operand& value, TensorType type);

 private:
  static TensorType common_type(const char* op, const Operand& left, const Operand& right, DType lowest);
  const Tensor& as_tensor(const Operand& x, std::optional<Tensor>& converted) const;

  OpCall call_;
  TensorType type_;
  std::optional<Tensor> converted_a_, converted_b_;

 public:
  const char* op;
  const Tensor &a, &b;  ///< the operands themselves, where they have that dtype
  Shape shape;
};

}  // namespace reel
