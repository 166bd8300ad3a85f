#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/promotion.h>
#include <reel/ops/shape.h>

namespace reel {
namespace {

int rank_of(DType dtype) { return is_floating(dtype) ? 2 : dtype == DType::i64 ? 1 : 0; }

}  // namespace

Promoted::Promoted(const char* op, const Operand& left, const Operand& right, DType lowest)
    : type_(common_type(op, left, right, lowest)),
      op(op),
      a(as_tensor(left, converted_a_)),
      b(as_tensor(right, converted_b_)),
      shape(broadcast_shapes(op, a.shape(), b.shape())) {}

TensorType Promoted::common_type(const char* op, const Operand& left, const Operand& right, DType lowest) {
  const auto is_float_tensor = [](const Operand& x) { return x.tensor_ && is_floating(x.dtype_); };
  if (is_float_tensor(left) && is_float_tensor(right)) check_floats(op, {*left.tensor_, *right.tensor_});
  TensorType type = lowest;
  for (const Operand* x : {&left, &right}) {
    if (rank_of(x->dtype_) > rank_of(type.dtype) || is_float_tensor(*x)) type.dtype = x->dtype_;
    if (x->tensor_) type.device = x->tensor_->device();
  }
  return type;
}

const Tensor& Promoted::as_tensor(const Operand& x, std::optional<Tensor>& converted) const {
  if (x.tensor_) return x.dtype_ == type_.dtype ? *x.tensor_ : converted.emplace(cast(*x.tensor_, type_.dtype));
  if (type_.dtype == DType::i64) return converted.emplace(tensor<int64_t>({x.integer_}, {}));  // exact past 2^53
  return converted.emplace(full({}, is_floating(x.dtype_) ? x.real_ : static_cast<double>(x.integer_), type_));
}

}  // namespace reel
