#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/internal/promotion.h>
#include <reel/ops/logic.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>

namespace reel {
namespace {

/// boolean < i64 < floats
int promotion_rank(DType dtype) {
  if (is_floating(dtype)) return 2;
  return dtype == DType::i64 ? 1 : 0;
}

}  // namespace

Promoted::Promoted(const char* op, const Operand& left, const Operand& right, DType lowest)
    : call_(left.tensor_, right.tensor_),
      type_(common_type(op, left, right, lowest)),
      op(op),
      a(as_tensor(left, converted_a_)),
      b(as_tensor(right, converted_b_)),
      shape(broadcast_shapes(op, a.shape(), b.shape())) {}

TensorType Promoted::common_type(const char* op, const Operand& left, const Operand& right, DType lowest) {
  const auto is_float_tensor = [](const Operand& x) { return x.tensor_ && is_floating(x.dtype_); };
  if (is_float_tensor(left) && is_float_tensor(right)) check_floats(op, {*left.tensor_, *right.tensor_});
  TensorType type = lowest;
  for (const Operand* x : {&left, &right}) {
    if (promotion_rank(x->dtype_) > promotion_rank(type.dtype) || is_float_tensor(*x)) type.dtype = x->dtype_;
    if (x->tensor_) type.device = x->tensor_->device();
  }
  return type;
}

DType Promoted::exact_dtype(const Operand& left, const Operand& right) {
  const auto is_integers_and_real = [](const Operand& a, const Operand& b) {
    return a.tensor_ && a.dtype_ == DType::i64 && !b.tensor_ && is_floating(b.dtype_);
  };
  return is_integers_and_real(left, right) || is_integers_and_real(right, left) ? DType::f64 : DType::boolean;
}

std::optional<double> Promoted::number(const Operand& x) {
  if (x.tensor_) return std::nullopt;
  return is_floating(x.dtype_) ? x.real_ : static_cast<double>(x.integer_);
}

Tensor Promoted::exactly(const char* op, const Operand& value, TensorType type) {
  const bool is_real_number = !value.tensor_ && is_floating(value.dtype_);
  const Promoted given(op, value, false, is_real_number ? DType::f64 : DType::boolean);
  const Tensor exact = detach(given.a);
  Tensor converted = cast(exact, type.dtype);
  if (type.dtype == DType::i64 && exact.dtype() != DType::i64 &&
      !all(cast(converted, exact.dtype()) == exact).item<bool>()) {
    throw Error("{}: i64 cannot hold {}; cast the tensor to floats first", op, exact);
  }
  return converted;
}

const Tensor& Promoted::as_tensor(const Operand& x, std::optional<Tensor>& converted) const {
  if (x.tensor_ && x.dtype_ == type_.dtype) return *x.tensor_;
  if (x.tensor_) return converted.emplace(cast(*x.tensor_, type_.dtype));
  const detail::Number number = is_floating(x.dtype_) ? detail::Number(x.real_) : detail::Number(x.integer_);
  return converted.emplace(full({}, number, type_));
}

}  // namespace reel
